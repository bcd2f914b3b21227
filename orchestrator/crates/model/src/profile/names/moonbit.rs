//! Demangles MoonBit's symbols into paths, so that `--ns` and the tables treat them as Rust's.
//!
//! A symbol is `_M0`, a letter for its kind, and names that each start with their length. Type
//! arguments follow, and are dropped as Rust's generics are.

/// Returns `None` for anything but a MoonBit function.
pub fn demangle(symbol: &str) -> Option<String> {
    // Mach-O puts an underscore before each symbol, and wasm's text format a dollar sign.
    let mut reader = Reader(symbol.trim_start_matches(['_', '$']).strip_prefix("M0")?);
    let mut path = match reader.letter()? {
        'F' => reader.item()?,
        'M' => format!("{}::{}", reader.item()?, reader.name()?),
        'I' => format!("<{} as {}>::{}", reader.item()?, reader.item()?, reader.name()?),
        // A method that one package adds to another's type belongs to the one that adds it.
        'E' => {
            let (_, own_type) = (reader.package()?, reader.name()?);
            format!("{}::{own_type}::{}", reader.package()?, reader.name()?)
        }
        _ => return None,
    };
    loop {
        match reader.letter() {
            Some('N') => path += &format!("::{}", reader.name()?),
            Some('C') => return Some(path + "::{closure}"),
            Some('S') => reader.0 = reader.0.trim_start_matches(|c: char| c.is_ascii_digit()),
            _ => return Some(path),
        }
    }
}

struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn letter(&mut self) -> Option<char> {
        let mut letters = self.0.chars();
        let first = letters.next()?;
        self.0 = letters.as_str();
        Some(first)
    }

    fn item(&mut self) -> Option<String> {
        let (package, name) = (self.package()?, self.name()?);
        Some(if package.is_empty() { name } else { format!("{package}::{name}") })
    }

    fn package(&mut self) -> Option<String> {
        self.0 = self.0.strip_prefix('P')?;
        let (mut parts, count) = match self.letter()? {
            'B' => return Some("moonbitlang::core::builtin".to_owned()),
            'C' => (vec!["moonbitlang::core".to_owned()], self.letter()?),
            count => (Vec::new(), count),
        };
        for _ in 0..count.to_digit(10)? {
            parts.push(self.name()?);
        }
        Some(parts.join("::"))
    }

    /// In a name, `__` is an underscore, and an underscore before two hexadecimal digits is a byte.
    fn name(&mut self) -> Option<String> {
        let (length, rest) = self.0.split_at(self.0.find(|c: char| !c.is_ascii_digit())?);
        let (mut escaped, rest) = rest.split_at_checked(length.parse().ok()?)?;
        self.0 = rest;
        let mut bytes = Vec::new();
        while let Some((plain, escape)) = escaped.split_once('_') {
            bytes.extend(plain.bytes());
            if let Some(after) = escape.strip_prefix('_') {
                bytes.push(b'_');
                escaped = after;
            } else {
                bytes.push(u8::from_str_radix(escape.get(..2)?, 16).ok()?);
                escaped = &escape[2..];
            }
        }
        bytes.extend(escaped.bytes());
        String::from_utf8(bytes).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_methods_and_trait_methods_get_their_paths() {
        for (symbol, path) in [
            ("_M0FP27example8markdown10hash__loop", "example::markdown::hash_loop"),
            ("__M0MP27example8markdown4Tree3sum", "example::markdown::Tree::sum"),
            ("_M0MPC15array5Array8containsGsE", "moonbitlang::core::array::Array::contains"),
            ("_M0FP14main11new_2einner", "main::new.inner"),
            ("_M0FP14main3runN4stepS12", "main::run::step"),
            (
                "_M0IP14main4TreePB4Show6output",
                "<main::Tree as moonbitlang::core::builtin::Show>::output",
            ),
        ] {
            assert_eq!(demangle(symbol).as_deref(), Some(path));
        }
        for other in ["_M0", "_M0FP29short", "M0tor", "_M0FP14main2_z", "main"] {
            assert_eq!(demangle(other), None);
        }
    }
}

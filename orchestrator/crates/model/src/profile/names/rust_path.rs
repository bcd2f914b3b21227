//! Rewrites demangled Rust paths, in which legacy and v0 mangling differ, to one spelling.

use super::Generics;

/// Real names nest a few dozen deep at most. Types nested deeper than this are kept as they are.
const MAX_NESTING: u32 = 64;

pub fn normalize(path: &str, generics: Generics) -> String {
    // Legacy mangling cannot spell the arrow of a function type.
    Normalizer { generics, depth: 0 }.path(&path.replace(".>", "->"))
}

/// Turns `<Type as Trait>::rest` into `Trait::rest`.
pub fn without_self_type(path: &str) -> String {
    let first = split(path, "::")[0];
    match qualifier(first) {
        Some((_, Some(trait_path))) => format!("{trait_path}{}", &path[first.len()..]),
        _ => path.to_owned(),
    }
}

pub fn anchors(mut path: &str) -> Vec<&str> {
    let mut traits = Vec::new();
    while let Some((self_type, trait_path)) = qualifier(split(path, "::")[0]) {
        traits.extend(trait_path);
        path = self_type;
        while let Some((_, pointee)) = strip_type_prefix(path) {
            path = pointee;
        }
    }
    traits.insert(0, path);
    traits
}

pub fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

#[derive(Clone, Copy)]
struct Normalizer {
    generics: Generics,
    depth: u32,
}

impl Normalizer {
    fn path(self, path: &str) -> String {
        let mut segments: Vec<String> = Vec::new();
        for (position, segment) in split(path, "::").into_iter().enumerate() {
            if let Some(header) = enclosed(segment, "<impl ", '>') {
                // The module that holds the impl is not in a v0 name, so it goes.
                segments = vec![match split(header, " for ")[..] {
                    [trait_path, self_type] => self.qualified(self_type, Some(trait_path)),
                    _ => self.qualified(header, None),
                }];
            } else if let (0, Some((self_type, trait_path))) = (position, qualifier(segment)) {
                segments.push(self.qualified(self_type, trait_path));
            } else if segment.starts_with('{') {
                segments.push(unnamed_item(segment));
            } else if let Some(method) = segment.strip_suffix("{{vtable.shim}}") {
                segments.extend([method.to_owned(), "{shim}".to_owned()]);
            } else {
                match segment.split_once('<').filter(|_| self.generics == Generics::Drop) {
                    Some(("", _)) if position > 0 => {}
                    Some((name, _)) if !name.is_empty() => segments.push(name.to_owned()),
                    _ => segments.push(segment.to_owned()),
                }
            }
        }
        segments.join("::")
    }

    fn qualified(self, self_type: &str, trait_path: Option<&str>) -> String {
        let self_type = self.of_type(self_type);
        if let Some(trait_path) = trait_path {
            return format!("<{self_type} as {}>", self.of_type(trait_path));
        }
        if self_type.starts_with('<') || super::crate_of(&self_type).is_some() {
            return self_type;
        }
        // Only std has inherent impls for these, and they are generic over the element.
        let generic = match self.generics {
            Generics::Keep => None,
            _ if self_type.starts_with("*const ") => Some("*const T"),
            _ if self_type.starts_with("*mut ") => Some("*mut T"),
            _ => enclosed(&self_type, "[", ']')
                .map(|inner| if split(inner, ";").len() == 1 { "[T]" } else { "[T; N]" }),
        };
        format!("<{}>", generic.unwrap_or(&self_type))
    }

    fn of_type(self, text: &str) -> String {
        let text = text.trim();
        if self.depth == MAX_NESTING {
            return text.to_owned();
        }
        let inner = Self { depth: self.depth + 1, ..self };
        let list = |text, separator, joiner| {
            let items = split(text, separator).into_iter().map(|item| inner.of_type(item));
            items.collect::<Vec<_>>().join(joiner).trim_end().to_owned()
        };
        if let Some((prefix, rest)) = strip_type_prefix(text) {
            format!("{prefix}{}", inner.of_type(rest))
        } else if split(text, "+").len() > 1 {
            list(text, "+", " + ")
        } else if let Some(items) = enclosed(text, "[", ']') {
            format!("[{}]", list(items, ";", "; "))
        } else if let Some(items) = enclosed(text, "(", ')') {
            format!("({})", list(items, ",", ", "))
        } else if let [function, result] = split(text, " -> ")[..] {
            format!("{} -> {}", inner.of_type(function), inner.of_type(result))
        } else if let Some(parameters) = enclosed(text, "fn(", ')') {
            format!("fn({})", list(parameters, ",", ", "))
        } else {
            inner.path(text)
        }
    }
}

/// Splits off a reference, pointer or `dyn`. A lifetime or its binder splits off as "".
fn strip_type_prefix(text: &str) -> Option<(&'static str, &str)> {
    if text.starts_with('\'') {
        return text.split_once(' ').map(|(_, rest)| ("", rest));
    }
    if text.starts_with("for<") {
        return text.split_once("> ").map(|(_, rest)| ("", rest));
    }
    let prefixes = ["&", "mut ", "*const ", "*mut ", "dyn "];
    prefixes.into_iter().find_map(|prefix| Some((prefix, text.strip_prefix(prefix)?)))
}

/// Reduces `{{closure}}`, `{closure#2}` or `{shim:vtable#0}` to its kind, such as `{closure}`.
fn unnamed_item(segment: &str) -> String {
    let kind = segment.trim_start_matches('{').split(['#', ':', '}']).next().unwrap_or_default();
    format!("{{{kind}}}")
}

/// Reads `<Type>` or `<Type as Trait>`.
fn qualifier(segment: &str) -> Option<(&str, Option<&str>)> {
    let inner = enclosed(segment, "<", '>')?;
    Some(match split(inner, " as ")[..] {
        [self_type, trait_path] => (self_type, Some(trait_path)),
        _ => (inner, None),
    })
}

fn enclosed<'a>(text: &'a str, open: &str, close: char) -> Option<&'a str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

/// Splits at each `separator` outside any brackets. The result is never empty.
fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let bytes = text.as_bytes();
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, &byte) in bytes.iter().enumerate() {
        if depth == 0 && at >= start && bytes[at..].starts_with(separator.as_bytes()) {
            parts.push(&text[start..at]);
            start = at + separator.len();
        }
        match byte {
            b'<' | b'(' | b'[' | b'{' => depth += 1,
            b'>' if at > 0 && bytes[at - 1] == b'-' => {}
            b'>' | b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

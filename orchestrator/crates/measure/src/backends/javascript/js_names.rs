//! The names of frames that are not wasm.

use twinprof_model::profile::Function;

/// The host's files are put in `HOST_FOLDER`, and the glue in `GLUE_FILE`, so that their frames can
/// be told from the user's.
pub const HOST_FOLDER: &str = "twinprof-host";
pub const GLUE_FILE: &str = "twinprof-glue.mjs";

pub const GC: &str = "[gc]";
const HASH_DIGITS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Twinprof,
    /// The runtime around the engine, such as Node.
    Runtime,
    Bindgen,
    User,
}

impl Author {
    /// Tells who wrote the code at `place`, a path or URL that may end in a line and a column.
    pub fn of(place: &str) -> Self {
        let mut parts = place.rsplit('/');
        if place.starts_with("node:") {
            Self::Runtime
        } else if parts.next().is_some_and(|file| file.starts_with(GLUE_FILE)) {
            Self::Bindgen
        } else if parts.any(|folder| folder == HOST_FOLDER) {
            Self::Twinprof
        } else {
            Self::User
        }
    }
}

pub fn function(name: &str, author: Author) -> String {
    match author {
        Author::Bindgen => bracketed("glue", without_hash(name.trim_start_matches("imports.wbg."))),
        _ => bracketed("js", name),
    }
}

/// Gives a function of the user's its file and its line, by which two of one name stay two.
pub fn defined_at(name: &str, author: Author, place: &str) -> Function {
    let mut parts = place.trim_start_matches("file://").rsplitn(3, ':').skip(1);
    let place = parts.next().and_then(|line| line.parse().ok()).zip(parts.next());
    let (start_line, file) = place.filter(|_| author == Author::User).unwrap_or_default();
    Function { file: file.to_owned(), start_line, ..Function::named(&function(name, author)) }
}

/// Names an import's frame. Newer versions of wasm-bindgen omit the glue of an import that needs
/// none.
pub fn import(name: &str) -> String {
    function(name, if name.starts_with("__wb") { Author::Bindgen } else { Author::User })
}

pub fn bracketed(kind: &str, name: &str) -> String {
    if name.is_empty() { format!("[{kind}]") } else { format!("[{kind} {name}]") }
}

/// Removes the hash that ends an import's name in wasm-bindgen, since it changes with crate
/// versions.
pub fn without_hash(name: &str) -> &str {
    let is_hash = |text: &str| {
        let digits = text.strip_prefix('h').unwrap_or(text);
        digits.len() == HASH_DIGITS && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    match name.rsplit_once('_') {
        Some((stem, hash)) if is_hash(hash) => stem.trim_end_matches('_'),
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn glue_has_one_name_whatever_wasm_bindgen_made_it() {
        let glue = Author::of("file:///tmp/x/twinprof-glue.mjs:10:3");
        for name in ["imports.wbg.__wbg_log_0123456789abcdef", "__wbg_log_fedcba9876543210"] {
            assert_eq!(function(name, glue), "[glue __wbg_log]");
        }
        assert_eq!(function("", Author::of("file:///twinprof-host/x/mine.mjs:1:1")), "[js]");
    }
}

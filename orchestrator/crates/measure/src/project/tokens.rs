//! The names that a bench's source mentions, by which its harness and the dependencies that it
//! needs are known before it is compiled.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use twinprof_model::system::text;

#[derive(Clone, Default)]
pub struct BenchTokens {
    /// The identifiers without `-` and `_`, since a package `md-5` may have a library `md5`.
    names: BTreeSet<String>,
    /// Whether the bench asks cargo for the path of one of the package's programs.
    pub runs_a_program: bool,
    /// Whether a function is marked with libtest's `#[bench]`.
    pub has_bench_attribute: bool,
    /// The files of its modules.
    files: BTreeSet<PathBuf>,
    strings: BTreeSet<String>,
}

impl BenchTokens {
    /// Reads every file that could be a module of the crate, and so may find too much.
    pub fn of_crate(root: &Path) -> Self {
        let (mut tokens, mut seen) = (Self::default(), BTreeSet::new());
        let mut waiting = vec![root.to_owned()];
        while let Some(file) = waiting.pop() {
            let is_new = file.canonicalize().is_ok_and(|path| seen.insert(path));
            let Some(source) = text::read(&file).ok().filter(|_| is_new) else { continue };
            tokens.files.insert(crate::project::without_dots(&file));
            let mut named = Vec::new();
            match source.parse() {
                Ok(stream) => tokens.add_tokens(stream, &mut named),
                // The compiler will say what is wrong with it.
                Err(_) => tokens.add_text(&source),
            }
            for folder in [file.parent().unwrap_or(&file), &file.with_extension("")] {
                waiting.extend(named.iter().map(|path| folder.join(path)));
            }
        }
        tokens
    }

    /// Lists the variables of this process that its strings name, and that it may therefore read.
    pub fn named_variables(&self) -> impl Iterator<Item = (String, String)> {
        let is_name = |text: &&String| {
            !text.is_empty()
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let names = self.strings.iter().filter(is_name).filter(|name| !name.starts_with("CARGO"));
        names.filter_map(|name| Some((name.clone(), std::env::var(name).ok()?)))
    }

    /// Lists its modules, and the files and folders that its strings spell, from any folder that a
    /// path may be relative to.
    pub fn named_files(&self, package: &Path, workspace: &Path) -> BTreeSet<PathBuf> {
        let beside_modules = self.files.iter().filter_map(|file| file.parent());
        let folders: BTreeSet<&Path> = beside_modules.chain([package, workspace]).collect();
        let mut named = self.files.clone();
        for text in &self.strings {
            // A template or a pattern names the folder before its variable part.
            let fixed = text.split_once(['{', '*']).map_or(&**text, |(start, _)| {
                start.rsplit_once('/').map_or("", |(folder, _)| folder)
            });
            let paths = folders.iter().map(|folder| folder.join(fixed.trim_start_matches('/')));
            let paths = paths.map(|path| crate::project::without_dots(&path));
            // The library's own source is never the bench's input.
            let holds_library = |path: &PathBuf| package.join("src").starts_with(path);
            named.extend(paths.filter(|path| path.exists() && !holds_library(path)));
        }
        named
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.contains(&plain(name))
    }

    pub fn add_text(&mut self, text: &str) {
        self.names.extend(text.split(|c: char| !c.is_alphanumeric() && c != '_').map(plain));
    }

    fn add_tokens(&mut self, tokens: TokenStream, files: &mut Vec<PathBuf>) {
        let mut previous = String::new();
        for token in tokens {
            let text = match token {
                TokenTree::Group(group) => {
                    self.has_bench_attribute |=
                        previous == "#" && group.stream().to_string() == "bench";
                    self.add_tokens(group.stream(), files);
                    String::new()
                }
                TokenTree::Ident(name) => {
                    let name = name.to_string().trim_start_matches("r#").to_owned();
                    if previous == "mod" {
                        files.extend(
                            [format!("{name}.rs"), format!("{name}/mod.rs")].map(Into::into),
                        );
                    }
                    self.names.insert(plain(&name));
                    name
                }
                TokenTree::Literal(literal) => {
                    let literal = literal.to_string();
                    self.runs_a_program |= literal.contains("CARGO_BIN_EXE_");
                    let inside = literal.trim_matches('"');
                    self.strings.insert(inside.to_owned());
                    files.extend(inside.ends_with(".rs").then(|| inside.into()));
                    String::new()
                }
                TokenTree::Punct(sign) => sign.to_string(),
            };
            previous = text;
        }
    }
}

fn plain(name: &str) -> String {
    name.replace(['-', '_'], "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modules_and_included_files_are_read_and_comments_are_not() {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("a.rs", "\u{feff}// proptest\r\nmod common; #[path = \"common/c.rs\"] mod b;"),
            ("common/mod.rs", "use md5::Md5; include!(\"../a.rs\");"),
            ("common/c.rs", "fn f() { rand_core::g(\"quickcheck\") }"),
            ("other.rs", "use tokio;"),
        ];
        std::fs::create_dir(folder.path().join("common")).unwrap();
        for (name, source) in files {
            std::fs::write(folder.path().join(name), source).unwrap();
        }
        let tokens = BenchTokens::of_crate(&folder.path().join("a.rs"));
        let found =
            ["md-5", "rand-core", "proptest", "quickcheck", "tokio"].map(|name| tokens.has(name));
        assert_eq!(found, [true, true, false, false, false]);
    }
}

//! Decides whose code a function is, from its name and the file that defines it.

use std::path::Path;

use super::{CrateRoot, names};

const STD_CRATES: [&str; 4] = ["core", "alloc", "std", "compiler_builtins"];

pub struct Namespace<'a> {
    /// The crates or modules that make up the namespace.
    pub modules: Vec<String>,
    crates: &'a [CrateRoot],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home<'a> {
    Std,
    Crate(&'a str),
}

impl<'a> Namespace<'a> {
    pub fn new(modules: &[String], crates: &'a [CrateRoot]) -> Self {
        let mut spelled: Vec<String> = Vec::new();
        for module in modules.iter().map(|module| module.trim_end_matches("::")) {
            let module =
                if module.contains('/') { module.to_owned() } else { module.replace('-', "_") };
            if !spelled.contains(&module) {
                spelled.push(module);
            }
        }
        Self { modules: spelled, crates }
    }

    /// Whether a function is in the namespace. `name` is a shown name, and `file` may be empty.
    pub fn contains(&self, name: &str, file: &str) -> bool {
        self.modules.iter().any(|module| self.module_contains(module, name, file))
    }

    pub fn module_contains(&self, module: &str, name: &str, file: &str) -> bool {
        let named = names::anchors(name).any(|path| names::is_within(path, module));
        let module_crate = names::crate_of(module).unwrap_or(module);
        if name.contains(names::ALIAS_SEPARATOR) {
            // Merged functions have the file of just one of them.
            named
        } else if is_std_file(file) {
            named
                && (STD_CRATES.contains(&module_crate)
                    || file.contains(&format!("/{module_crate}-")))
        } else if let Some(root) = self.defining_crate(name, file) {
            root.name == module_crate && (named || names::is_within(&module_of(root, file), module))
        } else {
            named
        }
    }

    /// Returns the crate that a function belongs to, or `None` for code that is not Rust.
    pub fn home<'n>(&'n self, name: &'n str, file: &str) -> Option<Home<'n>> {
        if is_std_file(file) {
            return Some(Home::Std);
        }
        if let Some(root) = self.defining_crate(name, file) {
            return Some(Home::Crate(&root.name));
        }
        let named: Vec<&str> = names::anchors(name).filter_map(names::crate_of).collect();
        let beyond_std = named.iter().find(|name| !STD_CRATES.contains(name));
        beyond_std.map(|name| Home::Crate(name)).or((!named.is_empty()).then_some(Home::Std))
    }

    /// Finds a function's crate from its file, if its name has none: a trait method or an unmangled
    /// name.
    fn defining_crate(&self, name: &str, file: &str) -> Option<&'a CrateRoot> {
        if names::crate_of(name).is_some() {
            return None;
        }
        let file = Path::new(file);
        let is_named =
            |root: &CrateRoot| names::anchors(name).any(|path| names::is_within(path, &root.name));
        let holders = self.crates.iter().filter(|root| file.starts_with(folder(root)));
        // A library and a binary often share a folder. Libraries are listed first, and win a tie.
        holders.rev().max_by_key(|root| {
            (file == Path::new(&root.file), folder(root).components().count(), is_named(root))
        })
    }
}

fn folder(root: &CrateRoot) -> &Path {
    let file = Path::new(&root.file);
    file.parent().filter(|folder| folder.has_root()).unwrap_or(file)
}

/// The module that a file of a crate holds, by cargo's convention.
fn module_of(root: &CrateRoot, file: &str) -> String {
    let relative = Path::new(file).strip_prefix(folder(root)).map(|path| path.with_extension(""));
    let relative = relative.ok().filter(|_| file != root.file).unwrap_or_default();
    let parts = relative.iter().filter_map(|part| part.to_str()).filter(|part| *part != "mod");
    Vec::from_iter([&*root.name].into_iter().chain(parts)).join("::")
}

pub fn is_std_file(file: &str) -> bool {
    ["/rustc/", "/rust/deps/"].iter().any(|start| file.starts_with(start))
        || file.contains("/rustlib/src/rust/library/")
}

/// Strips the folder from a path in std, because precompiled code has it under `/rustc` and generic
/// code under the toolchain's rust-src.
pub fn without_std_folder(file: &str) -> &str {
    file.rsplit_once("/library/").filter(|_| is_std_file(file)).map_or(file, |(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_std_has_one_name_wherever_it_lies() {
        for folder in ["/rustc/abc", "/library/t/lib/rustlib/src/rust"] {
            let file = format!("{folder}/library/core/src/ptr/mod.rs");
            assert_eq!(without_std_folder(&file), "core/src/ptr/mod.rs");
        }
        assert_eq!(without_std_folder("/my/library/src/lib.rs"), "/my/library/src/lib.rs");
    }

    fn contains(module: &str, name: &str, file: &str) -> bool {
        let root = |name: &str, file: &str| CrateRoot { name: name.into(), file: file.into() };
        let crates = [root("my_lib", "/p/src/lib.rs"), root("app", "/p/src/main.rs")];
        Namespace::new(&[module.to_owned()], &crates).contains(name, file)
    }

    #[test]
    fn a_path_a_self_type_or_a_trait_puts_a_function_inside() {
        for name in ["my_lib::f", "<&my_lib::A as core::fmt::Debug>::fmt", "<u8 as my_lib::T>::f"] {
            assert!(contains("my-lib", name, ""), "{name}");
        }
        assert!(contains("my_lib::parse", "my_lib::parse::f::{closure}", ""));
    }

    #[test]
    fn a_longer_name_or_a_generic_argument_does_not() {
        for name in
            ["my_lib_extra::f", "alloc::vec::Vec<my_lib::A>::clone", "<[my_lib::A] as x::T>::f"]
        {
            assert!(!contains("my_lib", name, ""), "{name}");
        }
        assert!(!contains("my_lib::parse", "my_lib::parser::f", "/p/src/parser.rs"));
    }

    #[test]
    fn the_defining_file_overrules_the_name() {
        let std_file = "/rustc/abc/library/core/src/iter/traits/iterator.rs";
        assert!(!contains("my_lib", "<my_lib::P as core::Iterator>::count", std_file));
        assert!(contains("core", "<my_lib::P as core::Iterator>::count", std_file));
        assert!(!contains("my_lib", "<app::Sink as my_lib::Visit>::f", "/p/src/main.rs"));
        assert!(contains("my_lib", "<alloc::String as core::From>::from", "/p/src/a/mod.rs"));
        assert!(contains("my_lib::a", "<alloc::String as core::From>::from", "/p/src/a/mod.rs"));
        assert!(contains("my_lib", "exported_without_mangling", "/p/src/lib.rs"));
        assert!(!contains("my_lib", "<app::Sink as core::Clone>::clone", "/p/src/sink.rs"));
    }
}

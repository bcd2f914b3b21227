//! The functions through which Rust allocates, and how to build so that every call of them stays.

use memchr::memmem;

use crate::profile::Recipe;

/// Each with the parameter that holds the new size, if it allocates.
const HOOKS: [(&str, Option<u32>); 4] = [
    ("__rust_alloc", Some(0)),
    ("__rust_alloc_zeroed", Some(0)),
    ("__rust_realloc", Some(3)),
    ("__rust_dealloc", None),
];
/// Since Rust 1.88 their symbols are mangled as items of a crate `__rustc`, with the compiler's hash.
const MANGLED_START: &[u8] = b"_RNvCs";
const MANGLED_CRATE: &[u8] = b"_7___rustc";
const LONGEST_HASH: usize = 12;

/// If `name` is that of a function that allocates, the parameter that holds the size.
pub fn size_parameter(name: &str) -> Option<u32> {
    let bare = name.strip_prefix("__rustc::").unwrap_or(name);
    HOOKS.iter().find(|(hook, _)| *hook == bare)?.1
}

/// How one compiler spells them.
pub struct AllocatorSymbols([String; 4]);

impl AllocatorSymbols {
    /// From anything that the compiler built with debug info.
    pub fn of(program: &[u8]) -> Self {
        let prefix = memmem::find_iter(program, MANGLED_CRATE).find_map(|at| {
            let earliest = at.saturating_sub(MANGLED_START.len() + LONGEST_HASH);
            let start = earliest + memmem::rfind(&program[earliest..at], MANGLED_START)?;
            str::from_utf8(&program[start..at + MANGLED_CRATE.len()]).ok()
        });
        Self(HOOKS.map(|(name, _)| match prefix {
            Some(prefix) => format!("{prefix}{}_{name}", name.len()),
            None => name.to_owned(),
        }))
    }

    /// LTO would inline them everywhere, and the crate with the #[global_allocator] into its own code.
    pub fn keep_calls(&self, recipe: &mut Recipe) {
        recipe.overrides.insert("lto".to_owned(), "\"off\"".to_owned());
        let flag = |symbol| format!("-Cllvm-args=-force-attribute={symbol}:noinline");
        recipe.added_rustflags.extend(self.0.iter().map(flag));
    }

    /// The variables from which the shim takes these names, such as `TWINPROF__rust_alloc`.
    pub fn for_the_shim(self) -> impl Iterator<Item = (String, String)> {
        HOOKS.into_iter().map(|(name, _)| format!("TWINPROF{name}")).zip(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_symbols_are_spelled_as_the_compiler_of_this_test_does() {
        let this = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        let AllocatorSymbols([symbol, ..]) = AllocatorSymbols::of(&this);
        assert_eq!(format!("{:#}", rustc_demangle::demangle(&symbol)), "__rustc::__rust_alloc");
        assert_eq!(AllocatorSymbols::of(b"an older compiler's").0[2], "__rust_realloc");
    }
}

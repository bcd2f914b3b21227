//! The functions through which Rust allocates, and how to build so that every call of them stays.

use memchr::memmem;
use twinprof_model::profile::Recipe;

/// The roles of an allocator function's parameters.
#[derive(Clone, Copy)]
pub struct Hook {
    /// The index of the parameter that holds the block to free.
    pub freed: Option<u32>,
    /// The index of the parameter that holds the size of the returned block.
    pub size: Option<u32>,
}

const HOOKS: [(&str, Hook); 4] = [
    ("__rust_alloc", Hook { freed: None, size: Some(0) }),
    ("__rust_alloc_zeroed", Hook { freed: None, size: Some(0) }),
    ("__rust_realloc", Hook { freed: Some(0), size: Some(3) }),
    ("__rust_dealloc", Hook { freed: Some(0), size: None }),
];
/// Since Rust 1.88 the hooks are mangled as items of a crate `__rustc`, with the compiler's hash.
const MANGLED_START: &[u8] = b"_RNvCs";
const MANGLED_CRATE: &[u8] = b"_7___rustc";
const LONGEST_HASH: usize = 12;

pub fn hook(name: &str) -> Option<Hook> {
    let name = twinprof_model::profile::names::without_module(name);
    let bare = name.strip_prefix("__rustc::").unwrap_or(name);
    Some(HOOKS.iter().find(|(hook, _)| *hook == bare)?.1)
}

/// The symbols of the allocator's functions, as one compiler spells them.
pub struct AllocatorSymbols([String; 4]);

impl AllocatorSymbols {
    /// Finds the symbols' spelling in any program that the compiler built with debug info.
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

    /// Changes a build so that calls of the allocator stay calls. LTO would inline them everywhere,
    /// and the crate with the `#[global_allocator]` would inline them into its own code.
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

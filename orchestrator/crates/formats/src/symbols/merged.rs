//! Names code that stands for several identical functions, which the compiler or linker merged.

use std::collections::BTreeMap;
use std::rc::Rc;

use twinprof_model::profile::{Function, is_std_file, names};

use super::SourceFrame;

/// Gives the chain's physical function all of its names: any of them may be the one called.
///
/// `symbols` are those at its address. DWARF describes just one of the functions, and after LTO
/// that need not be one that still has a symbol.
pub fn name_all(chain: &mut Vec<SourceFrame>, symbols: &[&str]) {
    let Some(physical) = chain.last() else { return };
    let Function { system_name: described, file, start_line, .. } = &*physical.function;
    if symbols.iter().all(|symbol| symbol == described) {
        return;
    }
    let mut candidates = symbols.to_vec();
    if names::is_rust_symbol(described) {
        candidates.push(described);
    }
    // In C, several symbols are usually one function's aliases.
    let is_rust =
        file.ends_with(".rs") || candidates.iter().any(|symbol| names::is_rust_symbol(symbol));
    if !is_rust || candidates.iter().all(|symbol| *symbol == candidates[0]) {
        return;
    }
    let shown = |symbol: &str| SourceFrame::from_symbol(symbol).function.name.clone();
    let by_name: BTreeMap<String, &str> = candidates.iter().map(|s| (shown(s), *s)).collect();
    if by_name.len() < 2 {
        return;
    }
    let joined = Vec::from_iter(by_name.into_values()).join(names::ALIAS_SEPARATOR);
    let function = Rc::new(super::function(joined, file.clone(), *start_line));
    let merged = SourceFrame { function, ..*physical };
    // The inlined frames are those of the described function, such as its own closures. The others
    // may have inlined different ones. std's stay, since they only say what kind of work it is.
    chain.pop();
    chain.retain(|frame| is_std_file(&frame.function.file));
    chain.push(merged);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(chain: &[(&str, &str)], symbols: &[&str]) -> Vec<String> {
        let frame = |&(symbol, file): &(&str, &str)| {
            SourceFrame::new(
                crate::symbols::function(symbol.to_owned(), file.to_owned(), 1).into(),
                2,
            )
        };
        let mut chain = Vec::from_iter(chain.iter().map(frame));
        name_all(&mut chain, symbols);
        chain.iter().map(|frame| frame.function.name.clone()).collect()
    }

    #[test]
    fn the_function_that_dwarf_describes_is_never_named_alone() {
        let [a, b] = ["_ZN1m1a17h0123456789abcdefE", "_ZN1m1b17h0123456789abcdefE"];
        assert_eq!(named(&[(b, "/m.rs")], &[a]), ["m::a | m::b"]);
        assert_eq!(named(&[(b, "/m.rs")], &[b, "exported"]), ["exported | m::b"]);
        assert_eq!(named(&[("two", "/m.rs")], &["one", "two"]), ["one | two"]);
        let inlined = [("_ZN4core1fE", "/rustc/0/f.rs"), ("_ZN1m4of_bE", "/m.rs"), (b, "/m.rs")];
        assert_eq!(named(&inlined, &[a, b]), ["core::f", "m::a | m::b"]);
    }

    #[test]
    fn aliases_in_c_and_copies_of_one_generic_function_keep_one_name() {
        assert_eq!(named(&[("malloc", "")], &["malloc", "__libc_malloc"]), ["malloc"]);
        let copies = ["_RINvCs123_1m1fhE", "_RINvCs123_1m1faE"];
        assert_eq!(named(&[(copies[0], "/m.rs")], &copies), ["m::f"]);
    }
}

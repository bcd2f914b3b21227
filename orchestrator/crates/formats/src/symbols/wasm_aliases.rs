//! Recovers the other names of wasm functions that the compiler merged.
//!
//! A linked module has one name for each function. The object files that it was linked from, in the
//! crates' rlibs, have them all in their symbol tables.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use wasm_encoder::{CustomSection, Section};
use wasmparser::{KnownCustom, Linking, Parser, Payload, SymbolInfo};

/// The custom section that has a line for each merged function, with tabs between its symbols. It
/// goes by names, since later tools renumber functions.
pub const SECTION: &str = "twinprof.aliases";

/// Maps each symbol of a merged function to all of that function's symbols.
pub type Aliases<'a> = FxHashMap<&'a str, Rc<[&'a str]>>;

pub fn parse(section: &[u8]) -> Aliases<'_> {
    let mut aliases = Aliases::default();
    for line in str::from_utf8(section).unwrap_or_default().lines() {
        let group: Rc<[&str]> = line.split('\t').collect();
        aliases.extend(group.iter().map(|symbol| (*symbol, Rc::clone(&group))));
    }
    aliases
}

/// Notes the module's merged functions in a custom section, which changes neither its code nor its
/// stripped size. `libraries` are the files that cargo built for it; all but rlibs are ignored.
pub fn append_aliases(module: &mut Vec<u8>, libraries: &[impl AsRef<Path>]) {
    let mut linked: FxHashSet<&str> = FxHashSet::default();
    for section in custom_sections(module) {
        if let KnownCustom::Name(reader) = section {
            linked.extend(super::wasm_names::function_names(reader).into_values());
        }
    }
    let mut lines = BTreeSet::new();
    let rlibs = libraries.iter().filter(|path| path.as_ref().extension() == Some("rlib".as_ref()));
    for archive in rlibs.filter_map(|path| std::fs::read(path).ok()) {
        for group in archive_members(&archive).flat_map(symbols_by_function) {
            if group.len() > 1 && group.iter().any(|symbol| linked.contains(symbol)) {
                lines.insert(group.join("\t") + "\n");
            }
        }
    }
    if !lines.is_empty() {
        let data = String::from_iter(lines).into_bytes().into();
        CustomSection { name: SECTION.into(), data }.append_to(module);
    }
}

/// In an `ar` archive each member follows a header of 60 bytes, and is padded to an even length.
fn archive_members(archive: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = archive.strip_prefix(b"!<arch>\n").unwrap_or_default();
    std::iter::from_fn(move || {
        let (header, body) = rest.split_at_checked(60)?;
        let length: usize = str::from_utf8(&header[48..58]).ok()?.trim().parse().ok()?;
        rest = body.get(length.next_multiple_of(2)..).unwrap_or_default();
        body.get(..length)
    })
}

/// Yields a file's custom sections. What is not wasm, such as the bitcode that LTO links, has none.
fn custom_sections(file: &[u8]) -> impl Iterator<Item = KnownCustom<'_>> {
    Parser::new(0).parse_all(file).map_while(Result::ok).filter_map(|payload| match payload {
        Payload::CustomSection(section) => Some(section.as_known()),
        _ => None,
    })
}

fn symbols_by_function(object: &[u8]) -> Vec<Vec<&str>> {
    let mut by_function: FxHashMap<u32, Vec<&str>> = FxHashMap::default();
    for section in custom_sections(object) {
        let KnownCustom::Linking(linking) = section else { continue };
        for subsection in linking.into_iter().map_while(Result::ok) {
            let Linking::SymbolTable(table) = subsection else { continue };
            for symbol in table.into_iter().map_while(Result::ok) {
                if let SymbolInfo::Func { index, name: Some(name), .. } = symbol {
                    by_function.entry(index).or_default().push(name);
                }
            }
        }
    }
    by_function.into_values().collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use crate::symbols::{WasmSymbols, stripped};

    #[test]
    #[ignore = "needs the wasm32 target"]
    fn a_merged_wasm_function_gets_every_name_that_its_rlib_has() {
        let folder = tempfile::tempdir().unwrap();
        let function = |name| {
            format!("#[inline(never)] pub fn {name}(n: u32) -> u32 {{ n.rotate_left(n) / 77 }}\n")
        };
        let caller = "#[no_mangle] pub extern \"C\" fn go(n: u32) -> u32 { m::a(n) + m::b(!n) }";
        for (name, kind, source) in
            [("m", "rlib", function("a") + &function("b")), ("app", "cdylib", caller.to_owned())]
        {
            std::fs::write(folder.path().join(format!("{name}.rs")), source).unwrap();
            let mut rustc = Command::new("rustc");
            rustc.args(["-O", "-g", "--edition=2021", "--target=wasm32-unknown-unknown", "-L."]);
            rustc.args(["--crate-type", kind, &format!("{name}.rs")]);
            rustc.args((name == "app").then_some("--extern=m"));
            assert!(rustc.current_dir(&folder).status().unwrap().success());
        }
        let mut module = std::fs::read(folder.path().join("app.wasm")).unwrap();
        let shipped = stripped(&module).hex();
        super::append_aliases(&mut module, &[folder.path().join("libm.rlib")]);

        let mut symbols = WasmSymbols::new(&module).unwrap();
        let mut names = [0, 1].map(|index| symbols.physical(index).function.name.clone());
        names.sort();
        assert_eq!(names, ["go", "m::a | m::b"]);
        assert_eq!(stripped(&module).hex(), shipped);
    }
}

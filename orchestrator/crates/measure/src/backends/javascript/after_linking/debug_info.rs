//! Mends the names and the debug info that wasm-bindgen leaves in a module.

use anyhow::Result;
use twinprof_formats::symbols::WasmSymbols;
use twinprof_model::profile::names;
use wasm_encoder::{Module, NameMap, NameSection, RawSection};
use wasmparser::{Parser, Payload};

use crate::backends::javascript::js_names::{self, Author};
use crate::backends::javascript::operators;
use crate::backends::javascript::outline::Outline;

/// wasm-bindgen names a wrapper of its own by adding one of these to what it wraps.
const SHIM_ENDINGS: [&str; 2] = [" externref shim", " multivalue shim"];
const CHECKED_FUNCTIONS: usize = 100;
const CHECKED_OPERATORS: usize = 100;
/// The bit that says that another byte of a LEB128 number follows.
const CONTINUES: u8 = 0x80;

/// Returns the module with wasm-bindgen's wrappers named as glue, and its DWARF corrected or
/// removed.
pub fn mend(module: &[u8]) -> Result<Vec<u8>> {
    let (outline, mut symbols) = (Outline::new(module)?, WasmSymbols::new(module)?);
    let is_stale = is_dwarf_stale(&outline, &mut symbols);
    let is_late = !is_stale && is_dwarf_a_byte_late(&outline, &mut symbols)?;
    let name = |index| {
        let name = symbols.without_dwarf(index).function.system_name.clone();
        shim_name(&name).unwrap_or(name)
    };
    rewrite(module, &outline, name, is_stale, is_late)
}

/// Prefixes exports with the library's name. With no debug info, only that shows that an export,
/// and all that is inlined there, belongs to the library.
pub fn name_exports(module: &[u8], library: &str) -> Result<Vec<u8>> {
    let (outline, symbols) = (Outline::new(module)?, WasmSymbols::new(module)?);
    let name = |index| {
        let name = symbols.without_dwarf(index).function.system_name.clone();
        let export = outline
            .export_name(index)
            .filter(|export| !export.starts_with("__") && !name.contains("::"));
        export.map_or(name, |export| format!("{library}::{export}"))
    };
    rewrite(module, &outline, name, false, false)
}

fn rewrite(
    module: &[u8],
    outline: &Outline,
    name: impl Fn(u32) -> String,
    is_stale: bool,
    is_late: bool,
) -> Result<Vec<u8>> {
    let mut mended = Module::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        let is_dropped = matches!(&payload, Payload::CustomSection(section)
            if section.name() == "name" || is_stale && section.name().starts_with(".debug_"));
        if let Some((id, bytes)) = payload.as_section().filter(|_| !is_dropped) {
            let mut data = module[bytes].to_vec();
            if is_late
                && matches!(payload, Payload::CodeSectionStart { .. })
                && let Some(last) = data.iter().position(|byte| byte & CONTINUES == 0)
            {
                // Padding the function count by one byte moves the code to where DWARF expects it.
                data[last] |= CONTINUES;
                data.insert(last + 1, 0);
            }
            mended.section(&RawSection { id, data: &data });
        }
    }
    let mut functions = NameMap::new();
    for index in outline.own_functions() {
        functions.append(index, &name(index));
    }
    let mut section = NameSection::new();
    section.functions(&functions);
    mended.section(&section);
    Ok(mended.finish())
}

/// Whether the DWARF names the wrong functions. Older versions of wasm-bindgen move the code and
/// leave its DWARF as it was.
fn is_dwarf_stale(outline: &Outline, symbols: &mut WasmSymbols) -> bool {
    let (mut right, mut wrong) = (0, 0);
    let functions = outline.own_functions().zip(&outline.bodies);
    for (index, body) in functions.step_by(outline.bodies.len() / CHECKED_FUNCTIONS + 1) {
        let named = symbols.without_dwarf(index).function;
        let middle = body.range().start.midpoint(body.range().end) as u32;
        if let Some(described) = symbols.frames(index, Some(middle)).pop()
            && !described.function.file.is_empty()
            && names::is_rust_symbol(&named.system_name)
        {
            let agrees = described.function.system_name == named.system_name;
            *if agrees { &mut right } else { &mut wrong } += 1;
        }
    }
    wrong > right
}

/// Whether the DWARF is off by one byte. In a module of under 128 functions, wasm-bindgen's
/// addresses are one too high, which gives each operator to the function before it. The source then
/// changes inside operators, not between them.
fn is_dwarf_a_byte_late(outline: &Outline, symbols: &mut WasmSymbols) -> Result<bool> {
    let (mut between, mut inside) = (0, 0);
    for (index, body) in outline.own_functions().zip(&outline.bodies).take(CHECKED_FUNCTIONS) {
        for three in operators::read(body)?.windows(3).take(CHECKED_OPERATORS) {
            let [previous, start, next] = [0, 1, 2].map(|n| three[n].offset);
            if start - previous > 1 && next - start > 1 {
                let [before, first, second] =
                    [start - 1, start, start + 1].map(|at| symbols.frames(index, Some(at))[0].line);
                between += usize::from(before != first);
                inside += usize::from(first != second);
            }
        }
    }
    Ok(inside > between)
}

fn shim_name(name: &str) -> Option<String> {
    let wrapped = &name[..SHIM_ENDINGS.iter().filter_map(|ending| name.find(ending)).min()?];
    let path = format!("{:#}", rustc_demangle::demangle(wrapped));
    let stem = js_names::without_hash(path.rsplit("::").next()?);
    Some(js_names::function(&format!("{stem} shim"), Author::Bindgen))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapper_is_named_as_glue_and_other_functions_keep_their_names() {
        let import = "_ZN1p4call27__wbg_call_399c0fb4f77d615c17hc8bdfa36206d18d2E externref shim";
        let wat = format!(
            r#"(module (func $"{import}") (func $"f externref shim multivalue shim") (func $f))"#
        );
        let mended = mend(&wat::parse_str(wat).unwrap()).unwrap();
        let symbols = WasmSymbols::new(&mended).unwrap();
        let names = [0, 1, 2].map(|index| symbols.without_dwarf(index).function.name.clone());
        assert_eq!(names, ["[glue __wbg_call shim]", "[glue f shim]", "f"]);
    }
}

//! Names the wrappers that `#[wasm_bindgen]` puts around a package's functions.

use std::rc::Rc;

use twinprof_model::profile::{Function, names};

use super::SourceFrame;

const GENERATED: &str = "__wasm_bindgen_generated_";

/// Returns the export that a wrapper's symbol names, without the hash at its end, which changes
/// with the package's version.
pub fn export_of(symbol: &str) -> Option<&str> {
    let (export, hash) = symbol.rsplit_once('_').filter(|_| !names::is_rust_symbol(symbol))?;
    (hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(export)
}

/// Names a wrapper after its export. It keeps its file, and so stays in the library, where calls
/// from JavaScript are counted.
pub fn rename_wrappers(chain: &mut Vec<SourceFrame>) {
    let Some(mut outermost) = chain.pop() else { return };
    chain.retain(|frame| !frame.function.name.contains(GENERATED));
    let Function { name, file, .. } = &*outermost.function;
    if let Some(export) = export_of(name).filter(|_| file.ends_with(".rs")) {
        let (name, system_name) = (format!("{}{export}]", names::EXPORT_PREFIX), String::new());
        outermost.function =
            Rc::new(Function { name, system_name, ..(*outermost.function).clone() });
    }
    chain.push(outermost);
}

/// Whether a module has the descriptions that wasm-bindgen's tool reads and takes out.
pub fn awaits_bindgen(module: &[u8]) -> bool {
    wasmparser::Parser::new(0).parse_all(module).map_while(Result::ok).any(|payload| {
        matches!(payload, wasmparser::Payload::CustomSection(section)
            if section.name() == "__wasm_bindgen_unstable")
    })
}

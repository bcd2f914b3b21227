//! Resolves an address to the chain of inlined functions there, in ELF, Mach-O and wasm.

mod anatomy;
mod binaries;
pub mod by_debug_id;
mod call_targets;
mod component;
mod dwarf;
mod macho;
mod memory_map;
mod merged;
mod missing_frames;
mod native;
mod perf_map;
mod relocations;
mod remapped;
mod statics;
mod stripped;
#[cfg(test)]
mod tests;
mod wasm;
mod wasm_aliases;
mod wasm_bindgen;
mod wasm_names;

use std::cell::RefCell;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;

pub use anatomy::{Kept, Operation, Unstripped, x86_64_mnemonic};
pub use binaries::{Binaries, Code, Ending, SectionData};
pub use component::{OwnModule, is_component, own_modules, replace_own_modules};
pub use memory_map::MemoryMap;
pub use native::{NativeSymbols, installed_debug_file};
pub use relocations::split_relocations;
pub use remapped::restore_paths;
use rustc_hash::FxHashMap;
pub use stripped::stripped;
use twinprof_model::profile::names::{self, Generics};
use twinprof_model::profile::{Caveat, CaveatKind, Frame, Function, LocationId, ProfileBuilder};
pub use wasm::WasmSymbols;
pub use wasm_aliases::append_aliases;
pub use wasm_bindgen::awaits_bindgen;

#[derive(Clone, Debug)]
pub struct SourceFrame {
    pub function: Rc<Function>,
    /// The source line, or 0 if it is unknown.
    pub line: u32,
    /// Whether the debug info has no line here, so that `line` is that of the code around it.
    pub is_inferred: bool,
}

impl SourceFrame {
    pub fn new(function: Rc<Function>, line: u32) -> Self {
        Self { function, line, is_inferred: false }
    }

    fn from_symbol(symbol: &str) -> Self {
        Self::new(Rc::new(function(symbol.to_owned(), String::new(), 0)), 0)
    }

    /// Makes a frame with the name unchanged. Views take a JIT compiler's decorations off it, and
    /// `--raw` shows them.
    pub fn as_written(name: &str) -> Self {
        Self::new(Rc::new(Function::named(name)), 0)
    }

    pub fn clean_name(&mut self) {
        Rc::make_mut(&mut self.function).name = names::display(&self.function, Generics::Drop);
    }
}

/// Makes a function with a readable name from `symbol`, which may be mangled or plain.
fn function(symbol: String, file: String, start_line: u32) -> Function {
    thread_local! {
        /// Demangling is most of the cost of a lookup, and each run's reader meets the same
        /// symbols.
        static SHOWN: RefCell<FxHashMap<(String, bool), String>> = RefCell::default();
    }
    let key = (symbol.clone(), file.ends_with(".rs"));
    let unnamed = Function { name: symbol.clone(), system_name: symbol, file, start_line };
    let show = || names::display(&unnamed, Generics::Drop);
    let name = SHOWN.with_borrow_mut(|shown| shown.entry(key).or_insert_with(show).clone());
    Function { name, ..unnamed }
}

/// Adds a chain of frames, innermost first, to a profile.
pub fn add_location(builder: &mut ProfileBuilder, chain: &[SourceFrame]) -> LocationId {
    add_location_at(builder, chain, 0)
}

/// Adds the chain of frames of the one instruction at `address` in its file.
pub fn add_location_at(
    builder: &mut ProfileBuilder,
    chain: &[SourceFrame],
    address: u64,
) -> LocationId {
    let frames = add_frames(builder, chain);
    builder.location_at(&frames, address)
}

pub fn add_frames(builder: &mut ProfileBuilder, chain: &[SourceFrame]) -> Vec<Frame> {
    let frame = |f: &SourceFrame| Frame {
        function: builder.function(&f.function),
        line: f.line,
        is_inferred: f.is_inferred,
    };
    chain.iter().map(frame).collect()
}

/// Says that these files have been built again since they were profiled, if there are any.
pub fn other_builds(files: &[String]) -> Option<Caveat> {
    (!files.is_empty()).then(|| {
        CaveatKind::OtherBuild.says(format!(
            "These files are not the builds that were profiled, so their code has no names: {}. \
             Restore them, or record again.",
            files.join(", ")
        ))
    })
}

/// Whether a file starts like a program or debug info. A profile may name any file, and only these
/// are read whole.
fn is_binary(path: &Path) -> bool {
    let magics: [&[u8]; 6] = [b"\x7fELF", macho::MAGIC, macho::FAT_MAGIC, b"!<ar", b"MZ", b"Micr"];
    let mut start = [0; 4];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && magics.iter().any(|magic| start.starts_with(magic))
}

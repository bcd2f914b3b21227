//! From an address to the chain of inlined functions there, for ELF files and wasm modules.

mod dwarf;
mod elf;
mod wasm;

pub use elf::ElfSymbols;
pub use wasm::WasmSymbols;

use std::rc::Rc;

use crate::profile::names::{self, Generics};
use crate::profile::{Frame, Function, LocationId, ProfileBuilder};

#[derive(Clone, Debug)]
pub struct SourceFrame {
    pub function: Rc<Function>,
    /// 0 where unknown.
    pub line: u32,
}

impl SourceFrame {
    fn from_symbol(symbol: &str) -> Self {
        Self { function: Rc::new(function(symbol.to_owned(), String::new(), 0)), line: 0 }
    }
}

/// `symbol` is mangled, or plain where the function has no mangled name.
fn function(symbol: String, file: String, start_line: u32) -> Function {
    let unnamed = Function { name: symbol.clone(), system_name: symbol, file, start_line };
    Function { name: names::display(&unnamed, Generics::Drop), ..unnamed }
}

/// Adds a chain of frames, innermost first, to a profile.
pub fn add_location(builder: &mut ProfileBuilder, chain: &[SourceFrame]) -> LocationId {
    let frame = |f: &SourceFrame| Frame { function: builder.function(&f.function), line: f.line };
    let frames: Vec<Frame> = chain.iter().map(frame).collect();
    builder.location(&frames)
}

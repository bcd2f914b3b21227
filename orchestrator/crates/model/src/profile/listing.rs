//! The machine code of a function, and how often each of its instructions ran.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Function;

/// One physical function's instructions, in the order of their addresses.
pub struct Listing {
    pub function: Rc<Function>,
    pub instructions: Vec<Instruction>,
    /// The address just after the last instruction.
    pub end: u64,
}

pub struct Instruction {
    pub address: u64,
    pub text: String,
    /// The inlined functions here, innermost first, each with its line and whether that is inferred.
    pub chain: Vec<(Rc<Function>, u32, bool)>,
    pub is_vector: bool,
    /// The addresses that may run next, or `None` after a jump to a computed address.
    pub next: Option<Vec<u64>>,
}

/// How often code ran in one phase, whoever called it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CodeRuns {
    pub phase: Option<String>,
    /// Each entry has an address, a length in bytes, and the runs of each instruction that starts
    /// within them.
    pub ranges: Vec<[u64; 3]>,
}

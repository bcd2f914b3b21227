//! The contents of a module or program: what would ship, and which code owns each byte.

use super::{FunctionId, LocationId, Profile};

pub struct Anatomy {
    /// The file without its debug info and names.
    pub shipped: Vec<u8>,
    /// Each section's name and bytes. They add up to `shipped`.
    pub sections: Vec<(String, u64)>,
    /// The same bytes by owner. Code has its chain of inlined functions for a stack, and data has
    /// its static under [`super::names::DATA`].
    pub profile: Profile,
    /// Each place that calls a function directly, with that function.
    pub calls: Vec<(LocationId, FunctionId)>,
    /// What keeps each function and each piece of data. Only a core wasm module has this.
    pub reach: Option<Reach>,
    pub has_debug_info: bool,
    pub has_names: bool,
    /// Mach-O keeps debug info in a dSYM folder, and not in the program.
    pub is_macho: bool,
}

/// The references between a module's functions and its pieces of data.
pub struct Reach {
    pub nodes: Vec<ReachNode>,
    /// Each exported function's name, with the index of its node.
    pub exports: Vec<(String, usize)>,
    /// Whether the linker's relocations gave the references. Otherwise addresses are told by their
    /// values, and a call through a table refers to every function of its type there.
    pub is_exact: bool,
}

pub struct ReachNode {
    /// The function, or the name of the data.
    pub function: FunctionId,
    /// What it takes in the file that ships, which is 0 for a function that wasm-opt has inlined.
    pub bytes: u64,
    pub is_data: bool,
    /// The nodes that it refers to, each with the place in its code that does so.
    pub edges: Vec<(usize, Option<LocationId>)>,
}

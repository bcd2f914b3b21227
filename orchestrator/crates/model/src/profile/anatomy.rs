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
    pub has_debug_info: bool,
    pub has_names: bool,
    /// Mach-O keeps debug info in a dSYM folder, and not in the program.
    pub is_macho: bool,
}

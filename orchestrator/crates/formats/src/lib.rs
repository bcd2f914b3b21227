//! Reads and writes profile files, and names the addresses in them.

pub mod formats;
pub mod symbols;

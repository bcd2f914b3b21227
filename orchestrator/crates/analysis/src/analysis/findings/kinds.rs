//! The kinds of finding.

mod boundary;
mod bounds_checks;
mod cloning;
mod division;
mod formatting;
mod hashing;
mod large_move;
mod not_inlined;
mod page_faults;
mod regrowth;
mod scalar_loop;
mod search;
mod temporary;
mod utf8;

use super::Kind;

/// An earlier kind gets the time that two could claim, so the more specific ones come first.
pub const ALL: [&dyn Kind; 14] = [
    &page_faults::PageFaults,
    &boundary::Boundary,
    &hashing::Hashing,
    &regrowth::Regrowth,
    &cloning::Cloning,
    &formatting::Formatting,
    &utf8::Utf8,
    &search::Search,
    &temporary::Temporary,
    &large_move::LargeMove,
    &division::Division,
    &bounds_checks::BoundsChecks,
    &scalar_loop::ScalarLoop,
    &not_inlined::NotInlined,
];

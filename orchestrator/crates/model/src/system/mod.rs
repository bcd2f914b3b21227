//! What every stage needs from the process and the file system: failing, interruption and files.

pub mod compressed;
pub mod cores;
pub mod digest;
pub mod exchange;
pub mod failure;
pub mod files;
pub mod folders;
pub mod interrupt;
pub mod lock;
pub mod process;
pub mod scratch;
pub mod status;
pub mod terminal;
pub mod text;
pub mod wrapping;

pub use status::{say, step};

/// The candidate that `typed` most likely meant, if any is close.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|name| (strsim::jaro_winkler(typed, name), name));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

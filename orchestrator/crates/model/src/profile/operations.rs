//! Which of a capture's hot lines were compiled to operations that differ between targets.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Function, is_std_file};

/// The hot lines that use such operations. Each is a function's name and a line number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Operations {
    /// Whether the build has any SIMD at all.
    pub has_simd: bool,
    pub simd: BTreeSet<(String, u32)>,
    pub indirect_calls: BTreeSet<(String, u32)>,
}

/// The line that a chain of inlined frames counts for: the innermost outside std, whose own lines
/// all code shares, or else the physical function's.
pub fn line_of<'a>(chain: impl Iterator<Item = (&'a Function, u32)>) -> Option<(String, u32)> {
    let mut found = None;
    for (function, line) in chain {
        found = Some((function, line));
        if !is_std_file(&function.file) {
            break;
        }
    }
    found.map(|(function, line)| (function.name.clone(), line))
}

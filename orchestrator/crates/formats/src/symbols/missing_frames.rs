//! Finds the functions that ran between two neighbouring frames of a stack, and left none.
//!
//! A function that ends in a tail call, as many do in `memcpy` or `free`, leaves no frame. A walk
//! by frame pointers also skips the caller of a leaf that keeps none. Either way, the call that
//! entered the missing function is still in the code of the frame above.

use std::ops::Range;

use super::NativeSymbols;
use super::call_targets::{BranchKind, CallSite, CallTargets, Target};

/// Longer chains of tail calls are rare, and the search grows quickly.
const MAX_CHAIN: usize = 4;

pub enum Gap {
    /// The missing functions, outermost first. There are none if the caller called the callee
    /// itself.
    Known(Vec<Missing>),
    /// The call went through a pointer.
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Missing {
    pub function: u64,
    /// The instruction by which the function was left, if there is only one candidate.
    pub exit: Option<u64>,
}

pub struct Search<'a> {
    pub symbols: &'a NativeSymbols,
    pub code: &'a CallTargets,
    /// The start of the callee's function, or `Imported` if it is in another file.
    pub callee: Target,
    /// Whether the callee may have been called by a function that the walk skipped.
    pub skips_caller: bool,
}

impl Search<'_> {
    pub fn gap_below(&self, return_address: u64) -> Gap {
        let caller = self.symbols.function_around(return_address.wrapping_sub(1));
        let before = caller.map_or(return_address.saturating_sub(6), |code| code.start);
        let site = self.code.call_ending(before..return_address, |at| self.function(at).is_some());
        let (CallSite::Direct(target) | CallSite::Likely(target)) = site else {
            return Gap::Unknown;
        };
        let called = match target {
            Target::Local(called) if target != self.callee => called,
            _ => return Gap::Known(Vec::new()),
        };
        let mut shared = None;
        self.follow(called, &mut Vec::new(), &mut shared);
        match shared {
            Some(path) => Gap::Known(path),
            None if site == CallSite::Direct(target) => {
                Gap::Known(vec![Missing { function: called, exit: None }])
            }
            None => Gap::Unknown,
        }
    }

    fn function(&self, start: u64) -> Option<Range<u64>> {
        self.symbols.function_around(start).filter(|code| code.start == start)
    }

    /// Tries each way from `function` to the callee: tail calls, then one call if the walk skips
    /// that. `shared` becomes what all the ways start with.
    fn follow(&self, function: u64, path: &mut Vec<Missing>, shared: &mut Option<Vec<Missing>>) {
        if path.len() == MAX_CHAIN || path.iter().any(|earlier| earlier.function == function) {
            return;
        }
        let Some(code) = self.function(function) else { return };
        for branch in self.code.branches(code, |at| self.function(at).is_some()) {
            let exit = (!matches!(branch.kind, BranchKind::Load(_))).then_some(branch.address);
            let is_jump = branch.kind == BranchKind::Jump;
            path.push(Missing { function, exit });
            if branch.target == self.callee && (is_jump || self.skips_caller) {
                *shared = Some(common_start(shared.as_ref().unwrap_or(path), path));
            } else if is_jump && let Target::Local(next) = branch.target {
                self.follow(next, path, shared);
            }
            path.pop();
        }
    }
}

/// The functions that are on both paths from their start.
fn common_start(ours: &[Missing], theirs: &[Missing]) -> Vec<Missing> {
    let shared = ours.iter().zip(theirs).take_while(|(a, b)| a.function == b.function);
    shared.map(|(a, b)| Missing { exit: a.exit.filter(|_| a == b), ..*a }).collect()
}

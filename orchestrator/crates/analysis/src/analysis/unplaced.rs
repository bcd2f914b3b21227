//! Unplaced cost: samples whose stacks do not say which function they belong to. They may be any
//! function's, so no verdict may rest on a difference that they could fill.

use twinprof_model::profile::{Metric, StackId, names};

use super::scoped::{Part, ScopedProfile};

/// Above this share of the total, unplaced cost changes how a profile reads.
pub const NOTABLE_SHARE: f64 = 0.05;

#[derive(Clone, Copy, PartialEq)]
pub enum Unplaced {
    /// The stack is just one of the frames in [`names::UNSEEN`].
    Unseen(&'static str),
    /// The stack is cut off before any frame of the library.
    Truncated,
    /// The stack is on a thread that the workload started, with no frame of the library.
    OtherThread,
}

impl ScopedProfile<'_> {
    /// What `--thread` dropped for having no known thread, and so may be the chosen one's.
    pub fn left_out_by_selection(&self, metric: &Metric) -> i64 {
        if metric == self.profile.default_metric() { self.profile.unlabelled } else { 0 }
    }

    pub fn unplaced(&self, stack: StackId) -> Option<Unplaced> {
        if !self.may_have_unplaced && self.other_threads.is_empty() {
            return None;
        }
        let mut from_root = self.profile.frames(stack).rev();
        let root = &self.profile.function(from_root.next()?.function).name;
        if from_root.next().is_none()
            && let Some(name) = names::UNSEEN.into_iter().find(|name| name == root)
        {
            return Some(Unplaced::Unseen(name));
        }
        let why = if root == names::TRUNCATED {
            Unplaced::Truncated
        } else if self.other_threads.contains_key(&stack) {
            Unplaced::OtherThread
        } else {
            return None;
        };
        self.frames(stack).all(|(_, role)| role.part != Part::Listed).then_some(why)
    }
}

//! Stacks as paths of named frames from the root: what flame graphs and call graphs are made of.

use std::cmp::Reverse;
use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use twinprof_model::profile::Metric;

use super::buckets;
use super::scoped::{Below, Part, ScopedProfile};

pub const LIBRARY: &str = "library";
const OUTSIDE: &str = "[outside the library]";
const NO_STACK: &str = "[no stack]";

/// A frame's name, and its kind: [`LIBRARY`] or a bucket.
pub type Label = (String, String);

#[derive(Default)]
pub struct Paths {
    pub labels: IndexSet<Label>,
    /// All the paths end to end, as indices into `labels`.
    steps: Vec<u32>,
    pub all: Vec<Path>,
}

pub struct Path {
    steps: Range<usize>,
    pub value: i64,
    /// Whether the path is from the earlier capture.
    pub is_before: bool,
}

impl Paths {
    /// Adds a profile's stacks. With `library_only`, other code is left out, except as a bucket at
    /// the end of a path.
    pub fn add(
        &mut self,
        scoped: &ScopedProfile,
        metric: &Metric,
        library_only: bool,
        is_before: bool,
    ) {
        let has_library = !scoped.namespace.modules.is_empty();
        let mut label = |name: &str, kind: &str| {
            self.labels.insert_full((name.to_owned(), kind.to_owned())).0 as u32
        };
        let mut known = FxHashMap::default();
        for (stack, value) in scoped.profile.weighted_stacks(metric) {
            let (start, mut below) = (self.steps.len(), Below::default());
            for (frame, role) in scoped.frames(stack) {
                let is_first = self.steps.len() == start;
                if library_only && role.part != Part::Listed {
                    below.pass(role);
                    continue;
                } else if is_first && below.callee.is_some() {
                    let bucket = scoped.bucket_name(below.bucket());
                    self.steps.push(label(&format!("[{bucket}]"), bucket));
                }
                let kind = || match role.part {
                    Part::Listed if has_library => LIBRARY,
                    Part::Bucket(bucket) => scoped.bucket_name(bucket),
                    Part::Std => buckets::STD,
                    _ => buckets::OTHER,
                };
                self.steps.push(
                    *known
                        .entry((frame.function, role.row))
                        .or_insert_with(|| label(scoped.name(role.row), kind())),
                );
            }
            if self.steps.len() == start {
                self.steps
                    .push(label(if library_only { OUTSIDE } else { NO_STACK }, buckets::OTHER));
            }
            self.steps[start..].reverse();
            self.all.push(Path { steps: start..self.steps.len(), value, is_before });
        }
    }

    pub fn steps(&self, path: &Path) -> &[u32] {
        &self.steps[path.steps.clone()]
    }

    /// The later capture's `most` heaviest calls, each counted once in a sample, and how many
    /// others there are.
    pub fn calls(&self, most: usize) -> (Vec<([u32; 2], i64)>, usize) {
        // Each call keeps its sum and the last path that counted for it, so that recursion counts
        // once.
        let mut calls: FxHashMap<[u32; 2], (i64, usize)> = FxHashMap::default();
        for (number, path) in (1..).zip(&self.all).filter(|(_, path)| !path.is_before) {
            for call in self.steps(path).array_windows() {
                let (sum, last) = calls.entry(*call).or_default();
                if std::mem::replace(last, number) != number {
                    *sum += path.value;
                }
            }
        }
        let mut calls = Vec::from_iter(calls.into_iter().map(|(call, (sum, _))| (call, sum)));
        let (left_out, order) =
            (calls.len().saturating_sub(most), |(call, sum): &([u32; 2], i64)| {
                (Reverse(*sum), *call)
            });
        if left_out > 0 {
            calls.select_nth_unstable_by_key(most, order);
            calls.truncate(most);
        }
        calls.sort_unstable_by_key(order);
        (calls, left_out)
    }
}

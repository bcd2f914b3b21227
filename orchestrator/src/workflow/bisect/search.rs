//! Finds where in a line of commits a count stepped, by measuring few of them.

use anyhow::Result;

/// A line of commits, by their positions.
pub trait Probe {
    /// Measures it, unless that has been done. False if it cannot be.
    fn measure(&mut self, commit: usize) -> Result<bool>;

    /// Whether the counts of two commits that were measured differ.
    fn differ(&mut self, commits: [usize; 2]) -> Result<bool>;
}

/// Returns the oldest commit that could be measured, and each two between which the count stepped.
/// Those are neighbours, or have only commits between them that cannot be measured. `last` can be.
pub fn search(probe: &mut impl Probe, last: usize) -> Result<(usize, Vec<[usize; 2]>)> {
    let first = oldest_measurable(probe, last)?;
    let (mut steps, mut waiting, mut skipped) = (Vec::new(), vec![[first, last]], Vec::new());
    while let Some(range @ [low, high]) = waiting.pop() {
        if low == high || !probe.differ(range)? {
            continue;
        }
        match untried(range, &skipped) {
            None => steps.push(range),
            Some(middle) if probe.measure(middle)? => {
                waiting.extend([[middle, high], [low, middle]])
            }
            Some(middle) => {
                skipped.push(middle);
                waiting.push(range);
            }
        }
    }
    Ok((first, steps))
}

/// The middle of the widest gap, since broken commits come in runs.
fn untried([low, high]: [usize; 2], skipped: &[usize]) -> Option<usize> {
    let inside = skipped.iter().copied().filter(|commit| (low..high).contains(commit));
    let mut tried = Vec::from_iter(inside.chain([low, high]));
    tried.sort_unstable();
    let widest = tried.windows(2).max_by_key(|gap| gap[1] - gap[0])?;
    (widest[1] - widest[0] > 1).then(|| widest[0].midpoint(widest[1]))
}

/// Doubles its stride until one works, and then bisects back.
fn oldest_measurable(probe: &mut impl Probe, last: usize) -> Result<usize> {
    let (mut broken, mut working) = (0, 0);
    while working < last && !probe.measure(working)? {
        (broken, working) = (working, (2 * working + 1).min(last));
    }
    while working > broken + 1 {
        let middle = broken.midpoint(working);
        *if probe.measure(middle)? { &mut working } else { &mut broken } = middle;
    }
    Ok(working)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    struct History {
        counts: Vec<Option<u64>>,
        built: BTreeSet<usize>,
    }

    impl Probe for History {
        fn measure(&mut self, commit: usize) -> Result<bool> {
            self.built.insert(commit);
            Ok(self.counts[commit].is_some())
        }

        fn differ(&mut self, commits: [usize; 2]) -> Result<bool> {
            assert!(commits.iter().all(|commit| self.built.contains(commit)));
            let [before, after] = commits.map(|commit| self.counts[commit].unwrap());
            Ok(before.abs_diff(after) > before / 100)
        }
    }

    /// Of 64 commits after the first: where the search began, its steps and its builds.
    fn searched(count: impl Fn(usize) -> Option<u64>) -> (usize, Vec<[usize; 2]>, usize) {
        let mut history = History { counts: (0..=64).map(count).collect(), built: [64].into() };
        let (first, steps) = search(&mut history, 64).unwrap();
        (first, steps, history.built.len())
    }

    fn step_at(step: usize, commit: usize) -> u64 {
        if commit < step { 1000 } else { 1100 }
    }

    #[test]
    fn one_step_anywhere_takes_eight_builds() {
        for step in 1..=64 {
            assert_eq!(searched(|it| Some(step_at(step, it))), (0, vec![[step - 1, step]], 8));
        }
    }

    #[test]
    fn two_steps_are_both_found_in_order_unless_they_cancel() {
        let both = searched(|it| Some(step_at(9, it) + step_at(50, it)));
        assert_eq!(both.1, [[8, 9], [49, 50]]);
        let cancelling = searched(|it| Some(1000 + step_at(9, it) - step_at(50, it)));
        assert_eq!((cancelling.1.len(), cancelling.2), (0, 2));
    }

    #[test]
    fn broken_commits_are_all_tried_only_if_the_step_is_among_them() {
        let with = |step| searched(|it| (!(25..45).contains(&it)).then(|| step_at(step, it)));
        assert_eq!(with(30).1, [[24, 45]]);
        let (_, steps, builds) = with(5);
        assert!(steps == [[4, 5]] && builds <= 10, "{builds}");
    }

    #[test]
    fn a_start_that_does_not_build_moves_to_the_oldest_that_does() {
        for oldest in [1, 2, 20, 64] {
            assert_eq!(searched(|it| (it >= oldest).then_some(1)).0, oldest);
        }
    }
}

//! The tree of a flame graph, grown from its widest frames until it is as large as allowed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::paths::{Path, Paths};

const MAX_DEPTH: usize = 300;

pub struct Flame {
    /// The nodes in pre-order, with siblings sorted by name.
    pub nodes: Vec<FlameNode>,
    /// The sum of the positive values, since others have no width.
    pub total: i64,
    pub before_total: Option<i64>,
    /// The share of the total that goes on into frames that are not drawn.
    pub pruned: f64,
    /// The share of the earlier total whose stacks go on into frames that the later capture lacks.
    pub vanished: f64,
    pub has_negative_values: bool,
}

#[derive(Clone, Copy)]
pub struct FlameNode {
    pub depth: usize,
    /// An index into the paths' labels.
    pub label: usize,
    /// The total value that lies to the left of the node.
    pub start: i64,
    pub value: i64,
    pub before: Option<i64>,
}

struct Branch<'a> {
    label: u32,
    depth: usize,
    /// The branch's value in the later capture, then in the earlier one.
    values: [i64; 2],
    paths: Vec<&'a Path>,
    children: Vec<usize>,
}

impl Flame {
    pub fn of(paths: &Paths, has_before: bool, most_nodes: usize) -> Self {
        let positive = Vec::from_iter(paths.all.iter().filter(|path| path.value > 0));
        let mut branches = vec![Branch::new(0, 0, positive)];
        let [total, before_total] = branches[0].values;
        let narrowest = (total / most_nodes as i64 / 4).max(1);

        let (mut waiting, mut drawn) = (BinaryHeap::from([(total, Reverse(0), None::<usize>)]), 0);
        let (mut pruned, mut vanished) = (0, 0);
        while let Some((value, Reverse(index), parent)) = waiting.pop() {
            if drawn > most_nodes {
                pruned += value;
                continue;
            }
            drawn += 1;
            if let Some(parent) = parent {
                branches[parent].children.push(index);
            }
            for child in branches[index].split(paths) {
                match child.values {
                    [0, before] => vanished += before,
                    [value, _] if value < narrowest || child.depth > MAX_DEPTH => pruned += value,
                    [value, _] => {
                        waiting.push((value, Reverse(branches.len()), Some(index)));
                        branches.push(child);
                    }
                }
            }
        }

        let (mut nodes, mut pending) = (Vec::new(), vec![(0, 0)]);
        while let Some((index, start)) = pending.pop() {
            let Branch { label, depth, values: [value, before], .. } = branches[index];
            nodes.extend(depth.checked_sub(1).map(|depth| FlameNode {
                depth,
                label: label as usize,
                start,
                value,
                before: has_before.then_some(before),
            }));
            let mut children = std::mem::take(&mut branches[index].children);
            children.sort_by_key(|child| Reverse(&paths.labels[branches[*child].label as usize]));
            let mut end =
                start + children.iter().map(|child| branches[*child].values[0]).sum::<i64>();
            for child in children {
                end -= branches[child].values[0];
                pending.push((child, end));
            }
        }
        Self {
            nodes,
            total,
            before_total: has_before.then_some(before_total),
            pruned: pruned as f64 / total.max(1) as f64,
            vanished: vanished as f64 / before_total.max(1) as f64,
            has_negative_values: paths.all.iter().any(|path| path.value < 0),
        }
    }
}

impl<'a> Branch<'a> {
    fn new(label: u32, depth: usize, paths: Vec<&'a Path>) -> Self {
        let mut values = [0; 2];
        for path in &paths {
            values[usize::from(path.is_before)] += path.value;
        }
        Self { label, depth, values, paths, children: Vec::new() }
    }

    fn split(&mut self, all_paths: &Paths) -> Vec<Self> {
        let mut by_label: FxHashMap<u32, Vec<&Path>> = FxHashMap::default();
        for path in std::mem::take(&mut self.paths) {
            if let Some(label) = all_paths.steps(path).get(self.depth) {
                by_label.entry(*label).or_default().push(path);
            }
        }
        by_label.into_iter().map(|(label, paths)| Self::new(label, self.depth + 1, paths)).collect()
    }
}

#[cfg(test)]
mod tests {
    use twinprof_model::profile::{Facts, Metric, ProfileBuilder};

    use super::*;
    use crate::analysis::View;
    use crate::analysis::scoped::ScopedProfile;

    fn paths(sides: &[&[(&str, i64)]]) -> Paths {
        let mut paths = Paths::default();
        for (index, samples) in sides.iter().enumerate() {
            let mut builder = ProfileBuilder::default();
            for &(stack, cpu) in *samples {
                builder.test_sample(stack, None, &[(Metric::CPU, cpu)]);
            }
            let profile = builder.finish(&Metric::CPU, Some(Facts::for_tests(&[1])));
            paths.add(
                &ScopedProfile::new(&profile, &View::default()),
                &Metric::CPU,
                true,
                index > 0,
            );
        }
        paths
    }

    fn drawn<'p>(paths: &'p Paths, flame: &Flame) -> Vec<(usize, &'p str, i64, i64, Option<i64>)> {
        flame
            .nodes
            .iter()
            .map(|node| {
                (node.depth, &*paths.labels[node.label].0, node.start, node.value, node.before)
            })
            .collect()
    }

    const AFTER: [(&str, i64); 4] = [
        ("main ; mylib::a", 10),
        ("main ; mylib::a ; malloc", 20),
        ("main ; mylib::a > core::f > mylib::b", 40),
        ("main", 30),
    ];

    #[test]
    fn the_library_view_ends_in_buckets_and_knows_each_frames_earlier_value() {
        let paths = paths(&[
            &AFTER,
            &[("main ; mylib::a ; mylib::b", 75), ("main ; mylib::a ; mylib::gone", 25)],
        ]);
        let flame = Flame::of(&paths, true, 100);
        assert_eq!(
            drawn(&paths, &flame),
            [
                (0, "[outside the library]", 0, 30, Some(0)),
                (0, "mylib::a", 30, 70, Some(100)),
                (1, "[allocation]", 30, 20, Some(0)),
                (1, "mylib::b", 50, 40, Some(75))
            ]
        );
        assert_eq!((flame.pruned, flame.vanished), (0.0, 0.25));
    }

    #[test]
    fn past_its_size_the_narrowest_frames_go_and_their_share_is_known() {
        let paths = paths(&[&AFTER]);
        let flame = Flame::of(&paths, false, 2);
        assert_eq!(
            drawn(&paths, &flame),
            [(0, "mylib::a", 0, 70, None), (1, "mylib::b", 0, 40, None)]
        );
        assert_eq!(flame.pruned, 0.5);
    }
}

//! Optimal edge profiling (Ball and Larus, 1994): counts only the segments outside a spanning tree
//! of the control-flow graph, and derives the rest, since as much flows into a junction as out.
//!
//! The tree takes the segments that look hottest, so that the counters are on cold ones.

use super::flow::{Ending, Flow, OUTSIDE, Site};

const LOOP_TRIPS: f64 = 8.0;
/// The chance of taking a way that can only end in a trap, such as a failed bounds check.
const TRAP_CHANCE: f64 = 1e-6;
/// A counter on a branch costs a jump besides the addition.
const BRANCH_COUNTER_COST: f64 = 1.5;

pub struct Spanning {
    /// The segments that get a counter, in the order of their counters.
    pub counted: Vec<usize>,
    /// Whether each segment can only lead to a trap.
    pub ends_in_trap: Vec<bool>,
    /// Each segment's two junctions. Junctions that are joined share one number.
    ends: Vec<(usize, usize)>,
    /// The tree's segments, each with the end at which it is the last unknown.
    derived: Vec<(usize, usize)>,
    junctions: usize,
}

impl Spanning {
    pub fn new(flow: &Flow) -> Self {
        let mut groups = Groups((0..flow.junctions).collect());
        for &(a, b) in &flow.joined {
            groups.merge(a, b);
        }
        let ends: Vec<_> =
            flow.segments.iter().map(|s| (groups.root(s.from), groups.root(s.to))).collect();

        let ends_in_trap = ends_in_trap(flow);
        let costs = counting_costs(flow, &ends_in_trap);
        let mut costliest_first: Vec<usize> = (0..ends.len()).collect();
        costliest_first.sort_by(|&a, &b| costs[b].total_cmp(&costs[a]));
        let (tree, counted): (Vec<usize>, Vec<usize>) =
            costliest_first.into_iter().partition(|&s| groups.merge(ends[s].0, ends[s].1));

        let derived = leaves_first(&tree, &ends, flow.junctions);
        Self { counted, ends_in_trap, ends, derived, junctions: flow.junctions }
    }

    /// How often each segment ran, given its counters.
    pub fn solve(&self, counters: &[u64]) -> Vec<u64> {
        let mut runs = vec![0; self.ends.len()];
        // What is known to flow in, less what is known to flow out.
        let mut surplus = vec![0_u64; self.junctions];
        let mut settle = |surplus: &mut [u64], segment: usize, count: u64| {
            let (from, to) = self.ends[segment];
            runs[segment] = count;
            surplus[from] = surplus[from].wrapping_sub(count);
            surplus[to] = surplus[to].wrapping_add(count);
        };
        for (&segment, &count) in self.counted.iter().zip(counters) {
            settle(&mut surplus, segment, count);
        }
        for &(segment, leaf) in &self.derived {
            let leaves = self.ends[segment].0 == leaf;
            let count = if leaves { surplus[leaf] } else { surplus[leaf].wrapping_neg() };
            settle(&mut surplus, segment, count);
        }
        runs
    }
}

fn ends_in_trap(flow: &Flow) -> Vec<bool> {
    let mut ends_in_trap = vec![false; flow.segments.len()];
    // A junction is `None` until a way on from it has been seen, as at a loop's head.
    let mut traps_from: Vec<Option<bool>> = vec![None; flow.junctions];
    for (index, segment) in flow.segments.iter().enumerate().rev() {
        ends_in_trap[index] = match segment.ending {
            Ending::Trap => true,
            Ending::Call => ends_in_trap[index + 1],
            Ending::Other => segment.to != OUTSIDE && traps_from[segment.to] == Some(true),
        };
        *traps_from[segment.from].get_or_insert(true) &= ends_in_trap[index];
    }
    ends_in_trap
}

/// A guess at what a counter on each segment would cost, for one call of the function.
fn counting_costs(flow: &Flow, ends_in_trap: &[bool]) -> Vec<f64> {
    let mut ways_on = vec![0.0_f64; flow.junctions];
    for (segment, _) in
        flow.segments.iter().zip(ends_in_trap).filter(|(_, ends_in_trap)| !**ends_in_trap)
    {
        ways_on[segment.from] += 1.0;
    }
    let mut reached = vec![0.0_f64; flow.junctions];
    // How much flows along a joined branch is anyone's guess.
    flow.joined.iter().for_each(|&(_, target)| reached[target] = 0.1);

    let mut chance = 1.0;
    let costs = flow.segments.iter().zip(ends_in_trap).map(|(segment, &ends_in_trap)| {
        if ends_in_trap {
            return TRAP_CHANCE;
        }
        // After a call, the chance is that of the segment before.
        if segment.from != OUTSIDE {
            chance = reached[segment.from] / ways_on[segment.from];
        }
        reached[segment.to] += chance;
        let is_branch = !matches!(segment.site, Site::Before(_));
        chance
            * LOOP_TRIPS.powi(segment.loop_depth)
            * if is_branch { BRANCH_COUNTER_COST } else { 1.0 }
    });
    costs.collect()
}

/// Orders a forest's segments so that each is the last one left at the junction given with it.
fn leaves_first(tree: &[usize], ends: &[(usize, usize)], junctions: usize) -> Vec<(usize, usize)> {
    // With one segment left at a junction, the XOR of its segments is that segment.
    let (mut degrees, mut remaining) = (vec![0_u32; junctions], vec![0; junctions]);
    for &segment in tree {
        for end in [ends[segment].0, ends[segment].1] {
            degrees[end] += 1;
            remaining[end] ^= segment;
        }
    }
    let mut order = Vec::with_capacity(tree.len());
    for mut leaf in 0..junctions {
        while degrees[leaf] == 1 {
            let segment = remaining[leaf];
            order.push((segment, leaf));
            degrees[leaf] = 0;
            leaf ^= ends[segment].0 ^ ends[segment].1;
            degrees[leaf] -= 1;
            remaining[leaf] ^= segment;
        }
    }
    order
}

/// A union-find structure over junctions.
struct Groups(Vec<usize>);

impl Groups {
    fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    /// Merges the groups of `a` and `b`, and returns whether they were apart.
    fn merge(&mut self, a: usize, b: usize) -> bool {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a] = b;
        a != b
    }
}

//! Finds the loops of a function's machine code.

use twinprof_model::profile::Instruction;

/// A natural loop: the instructions that lead back to a head, which every way to them passes.
pub struct Loop {
    /// The index of the instruction at which each turn starts.
    pub head: usize,
    /// The indices of its instructions, in order. Those of inner loops are among them.
    pub members: Vec<usize>,
}

pub fn loops(instructions: &[Instruction]) -> Vec<Loop> {
    let index_of = |address: &u64| {
        instructions.binary_search_by_key(address, |instruction| instruction.address).ok()
    };
    let known = |instruction: &Instruction| {
        instruction.next.iter().flatten().filter_map(index_of).collect()
    };
    let mut successors: Vec<Vec<usize>> = instructions.iter().map(known).collect();

    // A jump through a table may go to any code that nothing else leads to.
    let leading_in = reversed(&successors);
    let orphans: Vec<usize> =
        (1..instructions.len()).filter(|index| leading_in[*index].is_empty()).collect();
    for (index, _) in
        instructions.iter().enumerate().filter(|(_, instruction)| instruction.next.is_none())
    {
        successors[index].clone_from(&orphans);
    }

    let predecessors = reversed(&successors);
    let is_live = reach(&successors, vec![0], usize::MAX);
    let is_join =
        |head: &usize| is_live[*head] && predecessors[*head].len() > usize::from(*head > 0);
    let around = |head: usize| {
        let bypasses = reach(&successors, vec![0], head);
        let latches =
            predecessors[head].iter().copied().filter(|from| is_live[*from] && !bypasses[*from]);
        let latches: Vec<usize> = latches.collect();
        (!latches.is_empty()).then(|| {
            let leads_back = reach(&predecessors, latches, head);
            let is_member = |index: &usize| *index == head || leads_back[*index] && is_live[*index];
            Loop { head, members: (0..instructions.len()).filter(is_member).collect() }
        })
    };
    (0..instructions.len()).filter(is_join).filter_map(around).collect()
}

fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|to| reversed[*to].push(from));
    }
    reversed
}

/// Marks the nodes that the edges lead to from `pending`, without passing `barrier`.
fn reach(edges: &[Vec<usize>], mut pending: Vec<usize>, barrier: usize) -> Vec<bool> {
    let mut is_reached = vec![false; edges.len()];
    while let Some(node) = pending.pop() {
        if node != barrier && is_reached.get(node) == Some(&false) {
            is_reached[node] = true;
            pending.extend(&edges[node]);
        }
    }
    is_reached
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(successors: &[Option<&[u64]>]) -> Vec<(usize, Vec<usize>)> {
        let instruction = |(address, next): (u64, &Option<&[u64]>)| Instruction {
            address,
            text: String::new(),
            chain: Vec::new(),
            is_vector: false,
            next: next.map(<[u64]>::to_vec),
        };
        let code: Vec<_> = (0..).zip(successors).map(instruction).collect();
        loops(&code).into_iter().map(|found| (found.head, found.members)).collect()
    }

    #[test]
    fn a_jump_back_to_a_shared_exit_is_no_loop() {
        assert_eq!(found(&[Some(&[1, 2]), Some(&[]), Some(&[1])]), []);
    }

    #[test]
    fn a_loop_that_is_entered_in_its_middle_starts_there() {
        assert_eq!(found(&[Some(&[2]), Some(&[2]), Some(&[3, 1]), Some(&[])]), [(2, vec![1, 2])]);
    }

    #[test]
    fn an_outer_loop_takes_in_the_inner_one_and_the_arms_of_a_jump_table() {
        let code: [Option<&[u64]>; 6] =
            [Some(&[1]), Some(&[2]), Some(&[2, 3]), None, Some(&[1]), Some(&[])];
        assert_eq!(found(&code), [(1, vec![1, 2, 3, 4]), (2, vec![2])]);
    }
}

//! Maps an instruction of V8's machine code to the wasm operator that it came from.
//!
//! V8 keeps a source position only for what can trap or be interrupted: calls, memory accesses and
//! the heads of loops. Those are the anchors. An instruction between two anchors is placed by
//! interpolation: as far along the operators' path from one to the other as it is along the
//! instructions' path. Taking the anchor before it would give all of an inlined function's
//! arithmetic to whatever came first.

use rustc_hash::{FxHashMap, FxHashSet};

use super::listing::{Code, Flow};
use crate::backends::javascript::operators::{Kind, Operator};

pub struct Placement<'a> {
    code: &'a Code,
    pub operators: Vec<Operator>,
    /// The operator of each of the code's positions.
    positioned: Vec<usize>,
    /// The operator of each anchor, keyed by the index of its instruction.
    anchors: FxHashMap<usize, usize>,
    /// The operators that no path between two others passes, since they would be anchors on it.
    obstacles: FxHashSet<usize>,
    /// For an instruction that is jumped to, the first that does so.
    jumps_to: FxHashMap<usize, usize>,
    paths: FxHashMap<(usize, usize), Vec<usize>>,
}

/// Where an instruction was placed, as indexes of operators.
pub struct Placed {
    pub operator: usize,
    /// The first and the last of the operators that `operator` was chosen from.
    pub between: [usize; 2],
    pub candidates: usize,
}

impl<'a> Placement<'a> {
    /// Finds the anchors. Returns `None` if the code's positions do not match these operators.
    pub fn new(code: &'a Code, operators: Vec<Operator>, body_start: u32) -> Option<Self> {
        let operator_at = |&(_, position): &(u32, u32)| match position {
            // The check for stack overflow on entry.
            0 => Some(0),
            _ => operators
                .binary_search_by_key(&body_start.checked_add(position)?, |o| o.offset)
                .ok(),
        };
        let positioned: Vec<usize> =
            code.positions.iter().map(operator_at).collect::<Option<_>>()?;

        let mut jumps_to = FxHashMap::default();
        for (index, instruction) in code.instructions.iter().enumerate() {
            if let Flow::Branch(target) | Flow::Jump(target) = instruction.flow {
                jumps_to.entry(instruction_at(code, target)?).or_insert(index);
            }
        }
        let (mut anchors, mut obstacles) = (FxHashMap::default(), FxHashSet::default());
        for (&(offset, position), &operator) in code.positions.iter().zip(&positioned) {
            let at = instruction_at(code, offset)?;
            anchors.insert(at, operator);
            if operators[operator].kind == Kind::Loop {
                // The position is that of code set aside for interrupts. The loop branches to it.
                let head = (0..=at).rev().find_map(|start| jumps_to.get(&start));
                anchors.extend(head.map(|&head| (head, operator)));
            } else if position != 0 {
                obstacles.insert(operator);
            }
        }
        let paths = FxHashMap::default();
        Some(Self { code, operators, positioned, anchors, obstacles, jumps_to, paths })
    }

    /// The operator of the call that will return to `offset`. This is exact.
    pub fn call_before(&self, offset: u32) -> Option<usize> {
        let after = self.code.positions.partition_point(|&(at, _)| at < offset);
        Some(self.positioned[after.checked_sub(1)?])
    }

    /// The operator that the instruction at `offset` most likely belongs to.
    pub fn place(&mut self, offset: u32) -> Option<Placed> {
        let at = instruction_at(self.code, offset)?;
        let exactly = |operator| Placed { operator, between: [operator; 2], candidates: 1 };
        if let Some(&operator) = self.anchors.get(&at) {
            return Some(exactly(operator));
        }
        let ((from, behind), (to, ahead)) = (self.anchor_before(at), self.anchor_after(at));
        if let Some(ends) = from.zip(to) {
            let find = || path(&self.operators, &self.obstacles, ends);
            let path = self.paths.entry(ends).or_insert_with(find);
            if let [first, .., last] = path[..] {
                let operator = path[path.len() * behind / (behind + ahead)];
                return Some(Placed { operator, between: [first, last], candidates: path.len() });
            }
        }
        let to = to.filter(|&to| to < self.operators.len());
        if behind <= ahead { from.or(to) } else { to.or(from) }.map(exactly)
    }

    /// The anchor that control came from, and how many instructions ago.
    fn anchor_before(&self, mut at: usize) -> (Option<usize>, usize) {
        let instructions = &self.code.instructions;
        for steps in 1..=instructions.len() {
            let Some(previous) = instructions[..at].iter().rposition(|i| i.flow != Flow::Padding)
            else {
                return (Some(0), steps - 1);
            };
            let falls_through = matches!(instructions[previous].flow, Flow::Next | Flow::Branch(_));
            match if falls_through { Some(&previous) } else { self.jumps_to.get(&at) } {
                Some(&source) => at = source,
                None => break,
            }
            if let Some(&operator) = self.anchors.get(&at) {
                return (Some(operator), steps);
            }
        }
        (None, usize::MAX)
    }

    /// The anchor that control goes on to, if loops repeat and no other branch is taken.
    fn anchor_after(&self, mut at: usize) -> (Option<usize>, usize) {
        let instructions = &self.code.instructions;
        let mut repeated = FxHashSet::default();
        for steps in 1..=2 * instructions.len() {
            let Some(instruction) = instructions.get(at) else { break };
            let next = match instruction.flow {
                Flow::Return => return (Some(self.operators.len()), steps),
                Flow::Unknown => None,
                Flow::Jump(target) => instruction_at(self.code, target),
                Flow::Branch(target) if target <= instruction.offset && repeated.insert(at) => {
                    instruction_at(self.code, target)
                }
                Flow::Next | Flow::Padding | Flow::Branch(_) => Some(at + 1),
            };
            let Some(next) = next else { break };
            if let Some(&operator) = self.anchors.get(&next) {
                return (Some(operator), steps);
            }
            at = next;
        }
        (None, usize::MAX)
    }
}

fn instruction_at(code: &Code, offset: u32) -> Option<usize> {
    code.instructions.partition_point(|instruction| instruction.offset <= offset).checked_sub(1)
}

/// The operators that need instructions on the likeliest way from `from` up to `to`, by depth-first
/// search. Empty if there is no way.
fn path(
    operators: &[Operator],
    obstacles: &FxHashSet<usize>,
    (from, to): (usize, usize),
) -> Vec<usize> {
    let (mut way, mut seen) = (vec![(from, 0)], FxHashSet::from_iter([from]));
    while let Some((at, tried)) = way.last_mut() {
        let next = operators[*at].successors.get(*tried).copied();
        *tried += 1;
        match next {
            Some(next) if next == to => break,
            Some(next)
                if next < operators.len() && !obstacles.contains(&next) && seen.insert(next) =>
            {
                way.push((next, 0));
            }
            Some(_) => {}
            None => drop(way.pop()),
        }
    }
    let needs_instructions = |&at: &usize| !matches!(operators[at].kind, Kind::Free | Kind::Loop);
    way.into_iter().map(|(at, _)| at).filter(needs_instructions).collect()
}

#[cfg(test)]
mod tests {
    use wasmparser::{Parser, Payload};

    use super::super::listing::Instruction;
    use super::*;
    use crate::backends::javascript::operators;

    /// Two loops of arithmetic inside a third. Each operator's instruction is four bytes long.
    const LOOPS: &str = "(module (func (param i32)
        loop
          loop local.get 0 i32.clz i32.clz br_if 0 end
          loop local.get 0 i32.ctz i32.ctz br_if 0 end
          local.get 0 br_if 0
        end))";

    fn operators_of(module: &[u8]) -> (Vec<Operator>, u32) {
        let body = Parser::new(0).parse_all(module).find_map(|payload| match payload.unwrap() {
            Payload::CodeSectionEntry(body) => Some(body),
            _ => None,
        });
        let body = body.unwrap();
        (operators::read(&body).unwrap(), body.range().start as u32)
    }

    fn code(flows: &[Flow], positions: Vec<(u32, u32)>) -> Code {
        let offsets = (0..).step_by(4);
        let instructions = offsets.zip(flows).map(|(offset, &flow)| Instruction { offset, flow });
        Code { instructions: instructions.collect(), positions, ..Code::default() }
    }

    #[test]
    fn every_instruction_of_an_unrolled_loop_is_placed_inside_that_loop() {
        use Flow::*;
        let (operators, start) = operators_of(&wat::parse_str(LOOPS).unwrap());
        let position = |operator: usize| operators[operator].offset - start;
        let first = [Branch(56), Next, Next, Branch(28), Next, Next, Branch(0)];
        let second = [Branch(60), Next, Next, Branch(28)];
        let rest = [Next, Branch(0), Return, Jump(4), Jump(32)];
        let code = code(
            &[&first[..], &second, &rest].concat(),
            vec![(56, position(1)), (60, position(7))],
        );
        let mut placement = Placement::new(&code, operators, start).unwrap();
        let placed = Vec::from_iter((0..11).map(|n| placement.place(4 * n).unwrap().operator));
        assert!(placed[..7].iter().all(|operator| (1..=5).contains(operator)), "{placed:?}");
        assert!(placed[7..].iter().all(|operator| (7..=11).contains(operator)), "{placed:?}");
    }

    #[test]
    fn arithmetic_with_no_position_is_placed_in_proportion() {
        let text = format!("(module (func (result i32) i32.const 1 {}))", "i32.clz ".repeat(100));
        let (operators, start) = operators_of(&wat::parse_str(text).unwrap());
        let code = code(&[&[Flow::Next; 199][..], &[Flow::Return]].concat(), Vec::new());
        let mut placement = Placement::new(&code, operators, start).unwrap();
        assert_eq!([0, 50, 199].map(|n| placement.place(4 * n).unwrap().operator), [1, 26, 100]);
    }

    #[test]
    fn a_position_inside_an_operator_shows_that_the_code_is_not_understood() {
        let (operators, start) = operators_of(&wat::parse_str(LOOPS).unwrap());
        let inside = operators[2].offset + 1 - start;
        assert!(
            Placement::new(&code(&[Flow::Return], vec![(0, inside)]), operators, start).is_none()
        );
    }
}

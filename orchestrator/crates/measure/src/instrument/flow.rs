//! Cuts a function into segments: straight-line code, seen as the edges of a control-flow graph
//! whose nodes are called junctions.
//!
//! A call ends its segment at [`OUTSIDE`], and the next starts there. So the flow balances even
//! when a call never returns, or the counters are read while it is in progress.

use std::ops::Range;

use wasmparser::{BlockType, Catch, FunctionBody, Operator};

pub type Junction = usize;
/// The function's callers and callees, as one junction.
pub const OUTSIDE: Junction = 0;

/// Where a segment's counter goes if it needs one. Each holds an operator's offset in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    Before(usize),
    /// On the path that this `br_if` takes when it branches.
    Taken(usize),
    /// In the `else` that the `if` ending here does not have.
    MissingElse(usize),
}

pub struct Segment {
    pub from: Junction,
    pub to: Junction,
    pub site: Site,
    /// Its operators' bytes in the file.
    pub code: Range<usize>,
    pub loop_depth: i32,
    pub ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// The next segment carries on when the call returns.
    Call,
    Trap,
    Other,
}

pub struct Flow {
    /// The segments, in the order of the code. The first is the function's entry.
    pub segments: Vec<Segment>,
    pub junctions: usize,
    /// Branches with no place for a counter, whose two ends therefore count as one junction.
    pub joined: Vec<(Junction, Junction)>,
}

struct Label {
    junction: Junction,
    is_loop: bool,
    takes_values: bool,
    targeted: bool,
    loop_depth: i32,
    /// Where an `if` forks, until its `else` is seen.
    fork: Option<Junction>,
}

struct Cutter {
    flow: Flow,
    labels: Vec<Label>,
    from: Junction,
    start: usize,
    loop_depth: i32,
}

impl Flow {
    /// Cuts a function's body into segments. The body must be valid.
    pub fn of(body: &FunctionBody) -> wasmparser::Result<Self> {
        let mut operators = body.get_operators_reader()?;
        let mut cutter = Cutter {
            flow: Flow { segments: Vec::new(), junctions: 1, joined: Vec::new() },
            labels: Vec::new(),
            from: OUTSIDE,
            start: operators.original_position(),
            loop_depth: 0,
        };
        cutter.push_label(OUTSIDE, true, None).targeted = true;
        while !operators.eof() {
            let (operator, offset) = operators.read_with_offset()?;
            cutter.visit(&operator, offset..operators.original_position())?;
        }
        Ok(cutter.flow)
    }
}

impl Cutter {
    fn visit(&mut self, operator: &Operator, code: Range<usize>) -> wasmparser::Result<()> {
        use Operator as Op;
        let end = code.end;
        match *operator {
            Op::Block { blockty } => {
                let after = self.junction();
                self.push_label(after, blockty != BlockType::Empty, None);
            }
            Op::TryTable { ref try_table } => {
                for catch in &try_table.catches {
                    let (Catch::One { label, .. }
                    | Catch::OneRef { label, .. }
                    | Catch::All { label }
                    | Catch::AllRef { label }) = *catch;
                    self.join(OUTSIDE, label);
                }
                let after = self.junction();
                self.push_label(after, try_table.ty != BlockType::Empty, None);
            }
            Op::Loop { blockty } => {
                let head = self.fork(end);
                self.loop_depth += 1;
                self.push_label(head, matches!(blockty, BlockType::FuncType(_)), None).is_loop =
                    true;
            }
            Op::If { blockty } => {
                let (fork, after) = (self.fork(end), self.junction());
                self.push_label(after, blockty != BlockType::Empty, Some(fork)).targeted = true;
            }
            Op::Else => {
                let label = self.target(0);
                let (after, fork) = (label.junction, label.fork.take());
                self.cut(after, Ending::Other, end, fork.unwrap_or(OUTSIDE));
            }
            Op::End => self.end_label(code),
            Op::Br { relative_depth } => {
                let to = self.target(relative_depth).junction;
                self.leave(to, Ending::Other, end);
            }
            Op::BrIf { relative_depth } => {
                let fork = self.fork(end);
                match *self.target(relative_depth) {
                    Label { takes_values: true, .. } => self.join(fork, relative_depth),
                    Label { junction, loop_depth, .. } => {
                        self.add_empty(fork, junction, Site::Taken(code.start), loop_depth);
                    }
                }
            }
            Op::BrOnNull { relative_depth }
            | Op::BrOnNonNull { relative_depth }
            | Op::BrOnCast { relative_depth, .. }
            | Op::BrOnCastFail { relative_depth, .. } => {
                let fork = self.fork(end);
                self.join(fork, relative_depth);
            }
            Op::BrTable { ref targets } => {
                let fork = self.junction();
                self.leave(fork, Ending::Other, end);
                for depth in targets.targets().chain([Ok(targets.default())]) {
                    self.join(fork, depth?);
                }
            }
            Op::Call { .. } | Op::CallIndirect { .. } | Op::CallRef { .. } => {
                self.cut(OUTSIDE, Ending::Call, end, OUTSIDE);
            }
            Op::Unreachable | Op::Throw { .. } | Op::ThrowRef => {
                self.leave(OUTSIDE, Ending::Trap, end)
            }
            Op::Return
            | Op::ReturnCall { .. }
            | Op::ReturnCallIndirect { .. }
            | Op::ReturnCallRef { .. } => self.leave(OUTSIDE, Ending::Other, end),
            _ => {}
        }
        Ok(())
    }

    fn end_label(&mut self, code: Range<usize>) {
        let Some(label) = self.labels.pop() else { return };
        if label.is_loop {
            // Nothing branches to a loop's end. The cut only lets what follows weigh less.
            self.fork(code.end);
            self.loop_depth -= 1;
        } else if label.targeted {
            self.cut(label.junction, Ending::Other, code.end, label.junction);
        }
        if let Some(fork) = label.fork {
            self.add_empty(fork, label.junction, Site::MissingElse(code.start), self.loop_depth);
        }
    }

    fn junction(&mut self) -> Junction {
        self.flow.junctions += 1;
        self.flow.junctions - 1
    }

    fn push_label(
        &mut self,
        junction: Junction,
        takes_values: bool,
        fork: Option<Junction>,
    ) -> &mut Label {
        let loop_depth = self.loop_depth;
        let label =
            Label { junction, is_loop: false, takes_values, targeted: false, loop_depth, fork };
        self.labels.push_mut(label)
    }

    fn target(&mut self, depth: u32) -> &mut Label {
        let index = self.labels.len() - 1 - depth as usize;
        self.labels[index].targeted = true;
        &mut self.labels[index]
    }

    fn join(&mut self, junction: Junction, depth: u32) {
        let target = self.target(depth).junction;
        self.flow.joined.push((junction, target));
    }

    /// Ends the current segment at `to`, and starts the next at `next`.
    fn cut(&mut self, to: Junction, ending: Ending, end: usize, next: Junction) {
        let (from, start, loop_depth) = (self.from, self.start, self.loop_depth);
        let site = Site::Before(start);
        self.flow.segments.push(Segment { from, to, site, code: start..end, loop_depth, ending });
        (self.from, self.start) = (next, end);
    }

    fn fork(&mut self, end: usize) -> Junction {
        let fork = self.junction();
        self.cut(fork, Ending::Other, end, fork);
        fork
    }

    /// Ends a segment that never falls through. The dead code after it starts at a junction that
    /// nothing flows into.
    fn leave(&mut self, to: Junction, ending: Ending, end: usize) {
        let nowhere = self.junction();
        self.cut(to, ending, end, nowhere);
    }

    fn add_empty(&mut self, from: Junction, to: Junction, site: Site, loop_depth: i32) {
        let ending = Ending::Other;
        self.flow.segments.push(Segment { from, to, site, code: 0..0, loop_depth, ending });
    }
}

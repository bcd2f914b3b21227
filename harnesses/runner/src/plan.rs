//! What twinprof asks of one run of a suite.

use crate::{host, refuse};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Report each group and case, and run no case.
    List,
    /// Find out how long an iteration takes.
    Time,
    /// Estimate how long an iteration takes, from one short sample.
    Pace,
    /// Run the planned number of iterations, each case as a phase.
    Fixed,
    /// Run the planned number of iterations, and time them by the harness's own clock.
    Clocked,
}

pub struct Plan {
    pub mode: Mode,
    /// The groups to run, or `None` for all of them.
    pub groups: Option<Vec<String>>,
    pub cases: Vec<Wanted>,
}

pub struct Wanted {
    pub group: String,
    /// How many cases of its group had the same name before it.
    pub repeat: u32,
    pub name: String,
    pub phase: String,
    pub iterations: u64,
}

impl Plan {
    pub fn read() -> Self {
        // WASI has no working folder, only libc's imitation of one.
        if cfg!(target_os = "wasi") {
            let _ = std::env::var("CARGO_MANIFEST_DIR").map(std::env::set_current_dir);
        }
        let plan = text_from("TWINPROF_BENCH_PLAN").and_then(|text| Self::parse(&text));
        plan.unwrap_or_else(|| refuse("this build of the suite runs only under twinprof"))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut lines = text.split('\n');
        let (mode, groups) = match lines.next()? {
            "list-all" => (Mode::List, None),
            "list" => (Mode::List, Some(Vec::new())),
            "time" => (Mode::Time, Some(Vec::new())),
            "pace" => (Mode::Pace, Some(Vec::new())),
            "clocked" => (Mode::Clocked, Some(Vec::new())),
            "fixed" => (Mode::Fixed, Some(Vec::new())),
            _ => return None,
        };
        let mut plan = Self { mode, groups, cases: Vec::new() };
        for line in lines {
            match Vec::from_iter(line.split('\t'))[..] {
                ["group", name] => plan.groups.as_mut()?.push(name.to_owned()),
                ["case", group, repeat, name, phase, iterations] => plan.cases.push(Wanted {
                    group: group.to_owned(),
                    repeat: repeat.parse().ok()?,
                    name: name.to_owned(),
                    phase: phase.to_owned(),
                    iterations: iterations.parse().ok()?,
                }),
                _ => return None,
            }
        }
        Some(plan)
    }
}

/// Reads the plan's text. An environment variable's size is limited, so a full one continues in the
/// variable with `_` added to its name.
fn text_from(variable: &str) -> Option<String> {
    const PIECE_BYTES: usize = 120 << 10;
    let piece = host::variable(variable)?;
    Some(if piece.len() < PIECE_BYTES {
        piece
    } else {
        piece + &text_from(&format!("{variable}_"))?
    })
}

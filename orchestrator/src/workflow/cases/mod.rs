//! What the commands share that work on the cases of criterion and divan suites.

mod count;
mod fixed;
mod pattern;
mod suites;

pub use count::{CountedCase, count_case};
pub use fixed::{FixedWork, fix, fix_one, list};
pub use pattern::Pattern;
pub use suites::{Suites, find_suites};

use twinprof_measure::capture::cases::Cases;

/// A sentence for each function of the suite that fails before its cases are known.
pub fn failed_groups(cases: &Cases) -> Vec<String> {
    let sentence =
        |(group, why)| format!("The cases of {group} are unknown, since it fails: {}", brief(why));
    cases.failed_groups.iter().map(sentence).collect()
}

/// The first lines of an error as one, for a table or a caveat.
pub fn brief(error: &impl std::fmt::Display) -> String {
    const LINES: usize = 3;
    let text = format!("{error:#}");
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let lines = lines.take_while(|line| !line.starts_with("note: ") && !line.ends_with("stack:"));
    let mut lines = lines.peekable();
    // That says less than the panic or the refusal after it, and differs between the back ends.
    let is_general = |line: &&str| {
        line.starts_with("the workload panicked") || line.starts_with("the workload failed with")
    };
    let mut brief =
        lines.next_if(is_general).filter(|_| lines.peek().is_none()).unwrap_or_default().to_owned();
    for line in lines.take(LINES) {
        // The thread's number would make one reason look like many.
        let line = line.find("panicked at").map_or(line, |start| &line[start..]);
        let joint = if brief.ends_with(':') { " " } else { ": " };
        brief.extend([
            if brief.is_empty() { "" } else { joint },
            line.trim_start_matches("Error: "),
        ]);
    }
    brief
}

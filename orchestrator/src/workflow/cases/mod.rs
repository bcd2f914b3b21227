//! What the commands share that work on the cases of criterion and divan suites.

mod count;
mod fixed;
mod pattern;
mod suites;

pub use count::count_case;
pub use fixed::fix;
pub use pattern::Pattern;
pub use suites::{Suites, find_suites};

/// The first lines of an error as one, for a table or a caveat.
pub fn brief(error: &impl std::fmt::Display) -> String {
    const LINES: usize = 3;
    let text = format!("{error:#}");
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let lines = lines.take_while(|line| !line.starts_with("note: ") && !line.ends_with("stack:"));
    let mut brief = String::new();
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

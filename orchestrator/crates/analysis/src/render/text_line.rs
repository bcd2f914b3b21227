//! Colours the verdicts of a line for a terminal.

use anstyle::Style;
use twinprof_model::system::terminal::{BAD, GOOD, Look, WARNING};

const VERDICTS: [(Style, &[&str]); 3] = [
    (GOOD, &["FASTER", "SMALLER", "BETTER", "better", "faster", "ok"]),
    (
        BAD,
        &[
            "SLOWER",
            "LARGER",
            "WORSE",
            "worse",
            "slower",
            "OVER",
            "DIFFERS",
            "FAILED",
            "QUADRATIC",
            "GROWS",
            "grows",
        ],
    ),
    (WARNING, &["gap", "MEASURED"]),
];

/// Colours the verdict words in `text`. Any other word gets the style `rest`.
pub fn paint_verdicts(text: &str, rest: Option<Style>, look: Look) -> String {
    let style_of = |word: &str| {
        let bare = word.trim_end_matches([':', '.', ',']);
        // In a heading, a lowercase word may be the user's own and not a verdict.
        let is_verdict = rest.is_none() || bare.starts_with(char::is_uppercase);
        VERDICTS
            .iter()
            .find(|(_, words)| is_verdict && words.contains(&bare))
            .map(|verdict| verdict.0)
            .or(rest)
    };
    let words = Vec::from_iter(text.split(' '));
    let runs =
        words.chunk_by(|a, b| style_of(a) == style_of(b)).map(|run| match style_of(run[0]) {
            Some(style) => look.paint(&run.join(" "), style),
            None => run.join(" "),
        });
    Vec::from_iter(runs).join(" ")
}

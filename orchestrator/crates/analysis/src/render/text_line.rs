//! Wraps and colours lines for a terminal.

use anstyle::Style;
use twinprof_model::system::terminal::{BAD, GOOD, Look, WARNING};
use twinprof_model::system::text::printable;
use unicode_width::UnicodeWidthStr;

pub const INDENT: &str = "  ";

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

/// Wraps pieces into lines. A piece too long for a line, such as a path, stays whole so that it can
/// be copied.
pub fn wrap<'a>(
    pieces: impl Iterator<Item = &'a str>,
    joiner: &str,
    [first_prefix, prefix]: [&str; 2],
    room: usize,
) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for piece in pieces.map(printable) {
        match lines.last_mut() {
            None => lines.push(format!("{first_prefix}{piece}")),
            Some(line)
                if line.width() + joiner.width() + piece.width() <= room
                    || line.ends_with(':') && piece.width() + prefix.len() > room =>
            {
                line.extend([joiner, &piece]);
            }
            Some(_) => lines.push(format!("{prefix}{piece}")),
        }
    }
    lines
}

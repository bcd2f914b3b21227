//! Reads cargo's stderr: its status lines, its progress bar and its own messages.

use std::io::BufRead;
use std::process::Command;

use twinprof_model::system::status::Countdown;
use twinprof_model::system::{step, terminal};

/// cargo right-aligns the verb of a status line in this many columns.
const STATUS_WIDTH: usize = 12;
/// These statuses speak of twinprof's own arrangements.
const HIDDEN_STATUSES: [&str; 2] = ["Finished", "Running"];
/// How many units must be built before the time left is estimated, since crates differ much in
/// size.
const UNITS_FOR_A_PACE: u32 = 3;

/// Asks cargo for its progress bar, which alone tells how much there is to build. cargo draws none
/// into a pipe unless asked.
pub fn ask_for_bar(cargo: &mut Command) {
    if terminal::can_redraw() {
        cargo.env("CARGO_TERM_PROGRESS_WHEN", "always").env("CARGO_TERM_PROGRESS_WIDTH", "80");
        cargo.env("CARGO_TERM_PROGRESS_TERM_INTEGRATION", "false");
    }
}

/// Passes on the status lines as they come, with the time left, and returns cargo's other messages.
pub fn show(stderr: impl BufRead, hidden: &[&str]) -> Vec<String> {
    let mut messages: Vec<String> = Vec::new();
    let mut started = None;
    for (line, is_bar) in lines(stderr) {
        if is_bar {
            let Some((done, total)) = units(&line) else { continue };
            // Units that are done by the first bar were fresh, and took no time.
            let (countdown, fresh) = started.get_or_insert_with(|| (Countdown::new(), done));
            if done >= *fresh + UNITS_FOR_A_PACE {
                countdown.advance((done - *fresh).into(), total.saturating_sub(*fresh).into());
            }
            continue;
        }
        let starts_message = line.starts_with("warning") || line.starts_with("error");
        match (status(&line), messages.last_mut()) {
            (Some(verb), _) if HIDDEN_STATUSES.contains(&verb) || hidden.contains(&verb) => {}
            (Some(_), _) => step(&line),
            (None, Some(message)) if !starts_message => message.extend(["\n", &line]),
            (None, _) => messages.push(line),
        }
    }
    messages
}

/// Splits stderr into lines, each with whether it is a progress bar: a status that ends in a
/// carriage return, to be drawn over.
fn lines(stderr: impl BufRead) -> impl Iterator<Item = (String, bool)> {
    let mut bytes = stderr.bytes().map_while(Result::ok);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        for byte in bytes.by_ref() {
            let is_bar = byte == b'\r' && status(&String::from_utf8_lossy(&line)).is_some();
            if is_bar || byte == b'\n' {
                return Some((String::from_utf8_lossy(&line).into_owned(), is_bar));
            }
            line.push(byte);
        }
        (!line.is_empty()).then(|| (String::from_utf8_lossy(&line).into_owned(), false))
    })
}

fn status(line: &str) -> Option<&str> {
    let (padded, rest) = line.split_at_checked(STATUS_WIDTH)?;
    let verb = padded.trim_start();
    let is_verb = verb.starts_with(char::is_uppercase) && verb.chars().all(char::is_alphabetic);
    (is_verb && rest.starts_with(' ')).then_some(verb)
}

/// Reads the finished and the total number of units from `Building [===>  ] 1/3: ryu`.
fn units(bar: &str) -> Option<(u32, u32)> {
    let (_, figures) = bar.trim_start().strip_prefix("Building [")?.split_once("] ")?;
    let (done, total) = figures.split([':', ' ']).next()?.split_once('/')?;
    done.parse().ok().zip(total.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cargos_own_messages_are_told_from_its_status_lines_and_bars() {
        let stderr = "warning: a@1.0.0: unused\n  in a.c\n     Running `x`\n \
            Downloading 1 crate   \r    Building [=>  ] 1/3: b   \r\
            error: failed to run custom build command\n\nCaused by:\r\n  it failed";
        let expected = [
            "warning: a@1.0.0: unused\n  in a.c",
            "error: failed to run custom build command\n\nCaused by:\r\n  it failed",
        ];
        assert_eq!(show(stderr.as_bytes(), &[]), expected);
    }

    #[test]
    fn only_the_bar_of_a_build_counts_units() {
        assert_eq!(units("    Building [====>     ] 12/40: ryu, itoa   "), Some((12, 40)));
        assert_eq!(units("    Building [          ] 0/3   "), Some((0, 3)));
        assert_eq!(units("       Fetch [====>     ] 12/40 complete"), None);
    }
}

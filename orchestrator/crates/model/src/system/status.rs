//! Tells the user on stderr what is happening. In a terminal, steps share one line that is gone at
//! the end. Anywhere else, each is a line of a log.

use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use super::terminal::{self, BAD, WARNING};
use super::text::printable;
use super::wrapping::{PROSE_WIDTH, paragraph};

/// The line is redrawn seldom, since the workload is being timed meanwhile.
const REDRAW: Duration = Duration::from_millis(500);
const WORTH_SAYING: Duration = Duration::from_secs(2);

/// The line of steps, while one is on show.
static LINE: Mutex<Option<ProgressBar>> = Mutex::new(None);
static DEADLINE: Mutex<Option<Instant>> = Mutex::new(None);

/// Prints a message that stays. A closed stderr is no reason to stop.
pub fn say(message: impl Display) {
    let message = message.to_string().replace('\t', "    ");
    let mut text = message.lines().flat_map(fitted).collect::<Vec<_>>().join("\n");
    for (start, style) in [("error:", BAD), ("!", WARNING)] {
        if let Some(rest) = text.strip_prefix(start) {
            text = format!("{style}{start}{style:#}{rest}");
        }
    }
    let write = || drop(writeln!(anstream::stderr(), "{text}"));
    match &*lock(&LINE) {
        Some(line) => line.suspend(write),
        None => write(),
    }
}

/// Wraps a line of prose to the window. A log keeps it whole, to be searched. So does a line that
/// is laid out already, as a compiler's excerpt or a stack is, and a command to run.
fn fitted(line: &str) -> Vec<String> {
    let is_laid_out = line.starts_with(' ') || line.contains("  ") || line.contains(" | ");
    match terminal::width_of(std::io::stderr()) {
        Some(width) if !is_laid_out && !line.starts_with("Next: ") => {
            paragraph(line, "", width.min(PROSE_WIDTH))
        }
        _ => vec![printable(line)],
    }
}

/// Says that a step has begun.
pub fn step(message: impl Display) {
    if !terminal::can_redraw() {
        let left = time_left().filter(|left| *left >= WORTH_SAYING);
        let left = left.map_or(String::new(), |left| format!(" · {} left", spelled(left)));
        return say(format_args!("{message}{left}"));
    }
    let message = printable(message.to_string().trim_start());
    lock(&LINE).get_or_insert_with(new_line).set_message(message);
}

/// Takes the line of steps off the screen, before a result or the end.
pub fn clear() {
    if let Some(line) = lock(&LINE).take() {
        line.finish_and_clear();
    }
}

fn new_line() -> ProgressBar {
    let write_time = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let _ = match time_left() {
            Some(left) => write!(out, "{} left", spelled(left)),
            None => write!(out, "{} so far", spelled(state.elapsed())),
        };
    };
    let style = ProgressStyle::with_template("{time:>12} · {wide_msg}");
    let style = style.expect("the template is valid").with_key("time", write_time);
    let line = ProgressBar::new_spinner().with_style(style);
    line.enable_steady_tick(REDRAW);
    line
}

fn spelled(time: Duration) -> String {
    match time.as_secs_f64().ceil() as u64 {
        seconds @ ..100 => format!("{seconds} s"),
        seconds => format!("{} min", (seconds + 30) / 60),
    }
}

fn time_left() -> Option<Duration> {
    lock(&DEADLINE).and_then(|deadline| deadline.checked_duration_since(Instant::now()))
}

/// Makes steps show the time that is left, until it is dropped. A nested countdown shows nothing,
/// because the outer one covers the whole job.
pub struct Countdown {
    is_outermost: bool,
    began: Instant,
}

static COUNTDOWNS: Mutex<usize> = Mutex::new(0);

impl Default for Countdown {
    fn default() -> Self {
        Self::new()
    }
}

impl Countdown {
    pub fn new() -> Self {
        let mut alive = lock(&COUNTDOWNS);
        *alive += 1;
        Self { is_outermost: *alive == 1, began: Instant::now() }
    }

    pub fn of(left: Duration) -> Self {
        let countdown = Self::new();
        countdown.set(left);
        countdown
    }

    pub fn set(&self, left: Duration) {
        if self.is_outermost {
            *lock(&DEADLINE) = Instant::now().checked_add(left);
        }
    }

    /// Estimates the time that is left, assuming that the rest goes as fast as what is done.
    pub fn advance(&self, done: f64, whole: f64) {
        let left = self.began.elapsed().as_secs_f64() * (whole - done) / done;
        if let Ok(left) = Duration::try_from_secs_f64(left) {
            self.set(left);
        }
    }
}

impl Drop for Countdown {
    fn drop(&mut self) {
        *lock(&COUNTDOWNS) -= 1;
        if self.is_outermost {
            *lock(&DEADLINE) = None;
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

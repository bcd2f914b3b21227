//! Tells the user on stderr what is happening. In a terminal, steps share one line that is gone at
//! the end. Anywhere else, each is a line of a log.

use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use super::terminal::{self, BAD, WARNING};
use super::text::{printable, within};

/// Seldom, since the workload is being timed meanwhile.
const REDRAW: Duration = Duration::from_millis(500);
const WORTH_SAYING: Duration = Duration::from_secs(2);

const ERASE_LINE: &str = "\r\x1b[2K";
/// For the `^C` that the terminal echoes. On a line of its own, it would leave the step on screen.
const SPARE_COLUMNS: usize = 3;

/// The step on show, and when the first began.
static LINE: Mutex<Option<(String, Instant)>> = Mutex::new(None);
static DEADLINE: Mutex<Option<Instant>> = Mutex::new(None);

/// A message that stays. A closed stderr is no reason to stop.
pub fn say(message: impl Display) {
    let message = message.to_string().replace('\t', "    ");
    let mut text = Vec::from_iter(message.lines().map(printable)).join("\n");
    for (start, style) in [("error:", BAD), ("!", WARNING)] {
        if let Some(rest) = text.strip_prefix(start) {
            text = format!("{style}{start}{style:#}{rest}");
        }
    }
    let line = lock(&LINE);
    if line.is_some() {
        let _ = write!(std::io::stderr(), "{ERASE_LINE}");
    }
    let _ = writeln!(anstream::stderr(), "{text}");
    draw(&line);
}

/// A step has begun.
pub fn step(message: impl Display) {
    if !terminal::can_redraw() {
        let left = time_left().filter(|left| *left >= WORTH_SAYING);
        let left = left.map_or(String::new(), |left| format!(" · {} left", spelled(left)));
        return say(format_args!("{message}{left}"));
    }
    static REDRAWING: Once = Once::new();
    REDRAWING.call_once(|| {
        std::thread::spawn(|| {
            loop {
                std::thread::sleep(REDRAW);
                draw(&lock(&LINE));
            }
        });
    });
    let mut line = lock(&LINE);
    let began = line.as_ref().map_or_else(Instant::now, |(_, began)| *began);
    *line = Some((printable(message.to_string().trim_start()), began));
    draw(&line);
}

/// Takes the line of steps off the screen, before a result or the end.
pub fn clear() {
    let mut line = lock(&LINE);
    if line.take().is_some() {
        let _ = write!(std::io::stderr(), "{ERASE_LINE}");
    }
}

fn draw(line: &Option<(String, Instant)>) {
    let Some((message, began)) = line else { return };
    let time = match time_left() {
        Some(left) => format!("{} left", spelled(left)),
        None => format!("{} so far", spelled(began.elapsed())),
    };
    let room = terminal::columns(std::io::stderr()).unwrap_or(80).saturating_sub(SPARE_COLUMNS);
    let text = String::from_iter(within(format!("{time:>12} · {message}").chars(), room));
    let _ = std::io::stderr().write_all(format!("{ERASE_LINE}{text}").as_bytes());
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

/// While it lives, steps show the time that is left. Within another, it shows nothing: the outer one
/// is for the whole.
pub struct Countdown {
    is_outermost: bool,
    began: Instant,
}

static COUNTDOWNS: Mutex<usize> = Mutex::new(0);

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

    /// The rest is expected to go as fast as what is done.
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

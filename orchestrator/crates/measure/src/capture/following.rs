//! Reads what a process holds, again and again. It only reads, and never signals.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::Pid;
use twinprof_model::profile::{History, Moment};
use twinprof_platform::{Held, Os, System};

use super::protocol::number;

/// Names a file in which an engine may keep the size of its linear memory.
pub const GAUGE_VARIABLE: &str = "TWINPROF_MEMORY_GAUGE";
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// At this many moments, every other one is dropped and the interval is doubled.
const MOST_MOMENTS: usize = 600;
/// Reading a large process's memory is slow and holds it up, so the pause after a reading is at
/// least this many times as long as the reading.
const READING_SHARE: u32 = 20;
/// Slow readings are still taken about this often, or there would be too few for a trend.
const FEWEST_MOMENTS: u32 = 30;
/// How many readings in a row may fail. A process is briefly unreadable while it starts a program.
const PATIENCE: usize = 3;

/// The engine's end of [`GAUGE_VARIABLE`].
pub struct MemoryGauge(File, u64);

impl MemoryGauge {
    pub fn if_wanted() -> Option<Self> {
        Some(Self(File::create(std::env::var_os(GAUGE_VARIABLE)?).ok()?, 0))
    }

    pub fn add(&mut self, bytes: u64) {
        self.1 += bytes;
        let _ = self.0.write_all_at(&self.1.to_le_bytes(), 0);
    }
}

/// Records what a process holds from `settle` on, until `settle + length` or the process's end.
pub fn follow(pid: Pid, settle: Duration, length: Duration, gauge: Option<&Path>) -> History {
    let (began, mut history) = (Instant::now(), History::default());
    let (mut interval, mut misses) = (SHORTEST_INTERVAL, 0);
    while began.elapsed() < settle.saturating_add(length) {
        let (seconds, reading) = (began.elapsed().as_secs_f64(), Instant::now());
        match Os::held(pid) {
            Ok(Some(own)) if began.elapsed() >= settle => {
                let (children, child_count) = descendants(pid, own, &mut history);
                let linear_memory_bytes = gauge.and_then(|path| number(&std::fs::read(path).ok()?));
                history.moments.push(Moment {
                    seconds,
                    own,
                    children,
                    child_count,
                    linear_memory_bytes,
                });
                misses = 0;
            }
            Ok(Some(_)) => misses = 0,
            _ if misses < PATIENCE => misses += 1,
            outcome => {
                history.has_ended = outcome.is_ok();
                history.refusal = outcome.err().map(|error| error.to_string());
                break;
            }
        }
        if history.moments.len() == MOST_MOMENTS {
            history.moments = history.moments.iter().copied().step_by(2).collect();
            interval = began.elapsed().saturating_sub(settle) / (MOST_MOMENTS / 2) as u32;
        }
        let pause = if misses > 0 {
            SHORTEST_INTERVAL
        } else {
            interval.max((reading.elapsed() * READING_SHARE).min(length / FEWEST_MOMENTS))
        };
        std::thread::sleep(
            pause.min(settle.saturating_add(length).saturating_sub(began.elapsed())),
        );
    }
    history
}

/// Returns what a process's descendants hold together, and how many they are.
fn descendants(root: Pid, own: Held, history: &mut History) -> (Held, usize) {
    let mut sum = Held { cpu_ns: own.reaped_cpu_ns, ..Held::default() };
    let (mut count, mut waiting) = (0, Os::children(root));
    while let Some(pid) = waiting.pop() {
        waiting.extend(Os::children(pid));
        match Os::held(pid) {
            Ok(Some(held)) => {
                sum.pss_bytes += held.pss_bytes;
                sum.rss_bytes += held.rss_bytes;
                sum.threads += held.threads;
                sum.descriptors += held.descriptors;
                sum.cpu_ns += held.cpu_ns + held.reaped_cpu_ns;
                count += 1;
            }
            // Until an ended child is waited for, its time is not in its parent's.
            Ok(None) => sum.cpu_ns += Os::cpu_ns(pid).unwrap_or(0),
            Err(_) => history.has_unreadable_children = true,
        }
    }
    // The time of ended children is rounded down to ticks, and must not seem to run backwards.
    sum.cpu_ns = sum.cpu_ns.max(history.moments.last().map_or(0, |moment| moment.children.cpu_ns));
    (sum, count)
}

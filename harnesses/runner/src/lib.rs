//! Runs the cases of a benchmark suite as twinprof asks. Every stand-in for a harness is built on
//! this. docs/formats.md describes the plan that it gets and the reports that it
//! sends.

#[cfg(all(feature = "count-allocations", target_os = "linux"))]
#[path = "../../../wasm-shim/src/allocations.rs"]
mod allocations;
#[path = "../../../wasm-shim/src/channel.rs"]
mod channel;
mod clock_watch;
mod host;
#[cfg(all(feature = "count-allocations", target_os = "linux"))]
#[path = "../../../wasm-shim/src/live.rs"]
mod live;
mod output;
mod plan;
#[cfg(all(feature = "count-allocations", target_os = "linux"))]
#[path = "../../../wasm-shim/src/stacks.rs"]
mod stacks;
mod stopwatch;
#[cfg(all(feature = "count-allocations", target_os = "linux"))]
#[path = "../../../wasm-shim/src/thread.rs"]
mod thread;
mod timing;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, OnceLock};

#[cfg(all(feature = "count-allocations", target_os = "linux"))]
use allocations::send_boundary;
#[cfg(not(all(feature = "count-allocations", target_os = "linux")))]
use channel::send as send_boundary;
use channel::{send, Record};
use plan::{Mode, Plan, Wanted};
pub use stopwatch::{Batches, Stopwatch, Throughput};

/// A case's first calls initialize statics and grow the heap, and are not measured.
const WARM_UP_ITERATIONS: u64 = 32;

#[cfg(all(feature = "count-allocations", target_os = "linux"))]
#[global_allocator]
static ALLOCATOR: allocations::Counted<std::alloc::System> =
    allocations::Counted(std::alloc::System);

/// The name of the group that is running.
static GROUP: Mutex<String> = Mutex::new(String::new());
/// How often each group has defined each name before.
static REPEATS: Mutex<BTreeMap<(String, String), u32>> = Mutex::new(BTreeMap::new());
static CASES_RUN: AtomicUsize = AtomicUsize::new(0);
static IS_DONE: AtomicBool = AtomicBool::new(false);

/// Reads the plan and sets the working folder. A stand-in calls this as early as it can.
pub fn start() {
    plan();
}

fn plan() -> &'static Plan {
    static PLAN: OnceLock<Plan> = OnceLock::new();
    PLAN.get_or_init(|| {
        let default_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            // The set-up of a later case must not fail one that has been measured.
            if IS_DONE.load(Relaxed) {
                host::exit_if_possible(0);
            }
            send(Record::Panic, panic.to_string().as_bytes());
            default_hook(panic);
        }));
        let plan = Plan::read();
        if plan.mode != Mode::List {
            boundary(Record::Begin, "");
            boundary(Record::SetupBegin, "");
        }
        plan
    })
}

/// Runs `define`, one function of the suite that sets up and defines cases, if it is needed.
pub fn group(name: &str, define: impl FnOnce()) {
    let (plan, name) = (plan(), one_line(name));
    let is_needed = plan.groups.as_ref().is_none_or(|needed| needed.contains(&name));
    if plan.mode == Mode::List {
        report(format_args!("group\t{name}"));
    }
    if is_needed {
        let outer = std::mem::replace(&mut *GROUP.lock().unwrap(), name);
        define();
        *GROUP.lock().unwrap() = outer;
    }
}

/// Lists the case, or calls `run` as often as the plan needs. Each call may set up again.
pub fn case(name: &str, run: &mut dyn FnMut(&mut Stopwatch)) {
    let (plan, name) = (plan(), one_line(name));
    let group = GROUP.lock().unwrap().clone();
    let key = (group.clone(), name.clone());
    let repeat = *REPEATS.lock().unwrap().entry(key).and_modify(|count| *count += 1).or_default();
    if plan.mode == Mode::List {
        return report(format_args!("case\t{group}\t{repeat}\t{name}"));
    }
    let is_this =
        |case: &&Wanted| (&case.group, case.repeat, &case.name) == (&group, repeat, &name);
    let Some(wanted) = plan.cases.iter().find(is_this) else { return };
    if matches!(plan.mode, Mode::Time | Mode::Pace) {
        timing::take_samples(run, plan.mode == Mode::Pace);
    } else if plan.mode == Mode::Clocked {
        Stopwatch::warm_up(wanted.iterations.min(WARM_UP_ITERATIONS), run);
        boundary(Record::SetupEnd, "");
        let sample = Stopwatch::timed(wanted.iterations, run);
        boundary(Record::SetupBegin, "");
        timing::report_sample(sample);
    } else {
        // A budget from before outputs were kept was also counted on the heap as it came.
        if cfg!(feature = "outputs") && CASES_RUN.load(Relaxed) == 0 {
            host::fill_heap();
        }
        channel::start_counting();
        let warm_up = Stopwatch::warm_up(wanted.iterations.min(WARM_UP_ITERATIONS), run);
        boundary(Record::PhaseBegin, &wanted.phase);
        warm_up.run_between_boundaries(wanted.iterations, run);
        boundary(Record::PhaseEnd, &wanted.phase);
    }
    if CASES_RUN.fetch_add(1, Relaxed) + 1 == plan.cases.len() {
        boundary(Record::End, "");
        // The suite goes on, to clean up after itself.
        send(Record::Done, &output::digest());
        IS_DONE.store(true, Relaxed);
    }
}

/// Ends the run, since going on would measure something else than the harness does.
pub fn refuse(why: &str) -> ! {
    send(Record::Error, why.as_bytes());
    host::exit_if_possible(1);
    std::process::abort()
}

/// Sends a boundary. twinprof finds this function by its name, and leaves it out of a case's
/// counts.
#[inline(never)]
fn boundary(record: Record, payload: &str) {
    send_boundary(record, payload.as_bytes());
}

fn report(line: std::fmt::Arguments) {
    send(Record::Report, line.to_string().as_bytes());
}

fn one_line(name: &str) -> String {
    name.replace(char::is_control, " ")
}

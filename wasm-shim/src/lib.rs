//! What a twinprof workload links, on native and on wasm32.
//!
//! ```
//! twinprof_shim::workload!(run);
//!
//! fn run() -> String {
//!     let text = twinprof_shim::setup(|| "some input ".repeat(1000));
//!     twinprof_shim::phase("shout", || text.to_uppercase())
//! }
//! ```
//!
//! The shim tells twinprof where the work starts and ends, what it produced and why it failed.
//! Without twinprof, `cargo run` just runs the workload.

#![warn(missing_docs)]

#[cfg(all(feature = "count-allocations", target_os = "linux"))]
mod allocations;
mod channel;
mod output;
#[cfg(all(feature = "count-allocations", target_os = "linux"))]
mod stacks;
#[cfg(all(feature = "count-allocations", target_os = "linux"))]
mod thread;

use std::hint::black_box;
use std::process::ExitCode;

#[cfg(all(feature = "count-allocations", target_os = "linux"))]
use allocations::send_boundary;
#[cfg(all(feature = "count-allocations", target_os = "linux"))]
#[doc(hidden)]
pub use allocations::Counted as __Counted;
#[cfg(not(all(feature = "count-allocations", target_os = "linux")))]
use channel::send as send_boundary;
use channel::{send, Record};

/// Defines `main` to run a function as the workload.
///
/// The function takes no arguments. It returns its output: anything `AsRef<[u8]>`, `()` for none,
/// or a `Result` of either. twinprof compares the output between runs, back ends and builds.
///
/// To use another global allocator, pass it here instead of declaring `#[global_allocator]`, so
/// that `--alloc` can count through it: `workload!(run, allocator = MiMalloc)` for a unit struct,
/// or `workload!(run, allocator: Arena = Arena::new())` for any other.
#[macro_export]
macro_rules! workload {
    ($run:expr, allocator = $allocator:path $(,)?) => {
        $crate::workload!($run, allocator: $allocator = $allocator);
    };
    ($run:expr $(, allocator: $type:ty = $allocator:expr)? $(,)?) => {
        $crate::__allocator!($($type = $allocator)?);

        fn main() -> ::std::process::ExitCode {
            $crate::__main($run)
        }
    };
}

#[cfg(all(feature = "count-allocations", target_os = "linux"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __allocator {
    () => {
        $crate::__allocator!(::std::alloc::System = ::std::alloc::System);
    };
    ($type:ty = $allocator:expr) => {
        #[global_allocator]
        static TWINPROF_ALLOCATOR: $crate::__Counted<$type> = $crate::__Counted($allocator);
    };
}

#[cfg(not(all(feature = "count-allocations", target_os = "linux")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __allocator {
    () => {};
    ($type:ty = $allocator:expr) => {
        #[global_allocator]
        static TWINPROF_ALLOCATOR: $type = $allocator;
    };
}

/// Runs `prepare` and leaves it out of the profile and the timings.
///
/// Whatever other threads do meanwhile is left out too.
pub fn setup<T>(prepare: impl FnOnce() -> T) -> T {
    between(Record::SetupBegin, &[], Record::SetupEnd, prepare)
}

/// Runs `work`, times it, and labels its samples with `name`.
///
/// Each call costs a few microseconds, so a phase should last a millisecond or more.
pub fn phase<T>(name: &str, work: impl FnOnce() -> T) -> T {
    between(Record::PhaseBegin, name.as_bytes(), Record::PhaseEnd, work)
}

#[doc(hidden)]
pub fn __main<Kind, O: output::Output<Kind>>(run: impl FnOnce() -> O) -> ExitCode {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        send(Record::Panic, panic.to_string().as_bytes());
        default_hook(panic);
    }));

    match between(Record::Begin, &[], Record::End, run).digest() {
        Ok(digest) => {
            send(Record::Done, digest.as_ref().map_or(&[], |bytes| bytes));
            ExitCode::SUCCESS
        }
        Err(message) => {
            send(Record::Error, message.as_bytes());
            eprintln!("Error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn between<T>(begin: Record, payload: &[u8], end: Record, work: impl FnOnce() -> T) -> T {
    /// Sends the closing record even when a panic that is later caught unwinds through here.
    struct SendOnDrop<'a>(Record, &'a [u8]);
    impl Drop for SendOnDrop<'_> {
        fn drop(&mut self) {
            send_boundary(self.0, self.1);
        }
    }

    send_boundary(begin, payload);
    let _end = SendOnDrop(end, payload);
    // Without these the optimizer may move pure work across either boundary.
    black_box(black_box(work)())
}

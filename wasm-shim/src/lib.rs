//! What a twinprof workload links, on native and on wasm32.
//!
//! ```
//! twinprof_shim::workload!(run);
//!
//! fn run() -> String {
//!     let text = twinprof_shim::setup(|| "some input ".repeat(twinprof_shim::size(1000)));
//!     twinprof_shim::phase("shout", || text.to_uppercase())
//! }
//! ```
//!
//! The shim tells twinprof where the work starts and ends, what it produced and why it failed.
//! Without twinprof, `cargo run` just runs the workload.

#![warn(missing_docs)]
// twinprof sets `twinprof_replace_allocator`, and copies of the shim have no build script.
#![allow(unknown_lints, unexpected_cfgs)]

#[cfg(all(feature = "count-allocations", target_os = "linux"))]
mod allocations;
mod channel;
#[cfg(all(feature = "count-allocations", target_os = "linux"))]
mod live;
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

/// A library has the program's one `#[global_allocator]`. This defines the functions that it
/// expands to once more, under the names that twinprof gives, and the linker takes these.
#[cfg(all(feature = "count-allocations", target_os = "linux", twinprof_replace_allocator))]
#[doc(hidden)]
#[macro_export]
macro_rules! __allocator {
    () => {
        const _: () = {
            use ::std::alloc::{GlobalAlloc, Layout, System};
            const COUNTED: $crate::__Counted<System> = $crate::__Counted(System);

            // SAFETY, for all four: std calls them under the contract of `GlobalAlloc`, with the
            // two parts of a valid layout.
            #[unsafe(export_name = env!("TWINPROF__rust_alloc"))]
            unsafe fn alloc(size: usize, align: usize) -> *mut u8 {
                unsafe { COUNTED.alloc(Layout::from_size_align_unchecked(size, align)) }
            }

            #[unsafe(export_name = env!("TWINPROF__rust_alloc_zeroed"))]
            unsafe fn alloc_zeroed(size: usize, align: usize) -> *mut u8 {
                unsafe { COUNTED.alloc_zeroed(Layout::from_size_align_unchecked(size, align)) }
            }

            #[unsafe(export_name = env!("TWINPROF__rust_realloc"))]
            unsafe fn realloc(block: *mut u8, size: usize, align: usize, new: usize) -> *mut u8 {
                unsafe {
                    COUNTED.realloc(block, Layout::from_size_align_unchecked(size, align), new)
                }
            }

            #[unsafe(export_name = env!("TWINPROF__rust_dealloc"))]
            unsafe fn dealloc(block: *mut u8, size: usize, align: usize) {
                unsafe { COUNTED.dealloc(block, Layout::from_size_align_unchecked(size, align)) }
            }
        };
    };
}

#[cfg(all(feature = "count-allocations", target_os = "linux", not(twinprof_replace_allocator)))]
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

/// Returns `usual`, unless `twinprof scale` asks for a multiple of it.
///
/// Use it for what the input grows with, such as a number of rows, and not for a number of repeats.
pub fn size(usual: usize) -> usize {
    // Without `black_box`, only the native build could be optimized for a constant size.
    black_box(channel::ask(Record::Size, usual as u64).try_into().unwrap_or(usize::MAX))
}

#[doc(hidden)]
pub fn __main<Kind, O: output::Output<Kind>>(run: impl FnOnce() -> O) -> ExitCode {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        send(Record::Panic, panic.to_string().as_bytes());
        default_hook(panic);
    }));

    channel::start_counting();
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
    // Without `black_box`, the optimizer may move pure work across either boundary.
    black_box(black_box(work)())
}

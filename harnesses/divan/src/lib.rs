//! Stands in for divan 0.1, with the API that its manual gives. Settings of the statistics and the
//! reports are accepted, and have no effect.

#[doc(hidden)]
#[path = "arguments.rs"]
pub mod __arguments;
#[doc(hidden)]
#[path = "registry.rs"]
pub mod __registry;
mod bencher;
pub mod counter;

use std::alloc::{GlobalAlloc, Layout, System};
pub use std::hint::black_box;
use std::time::Duration;

pub use bencher::Bencher;
use counter::{BytesCount, BytesFormat, CharsCount, CyclesCount, IntoCounter, ItemsCount};
pub use twinprof_divan_macros::{bench, bench_group};

pub mod prelude {
    pub use crate::{bench, bench_group, black_box, black_box_drop, AllocProfiler, Bencher, Divan};
}

pub fn main() {
    Divan::from_args().main();
}

#[inline]
pub fn black_box_drop<T>(value: T) {
    drop(black_box(value));
}

#[derive(Debug, Default)]
pub struct Divan(__registry::Selection);

/// Defines methods that take these types and do nothing.
macro_rules! ignored {
    ($($method:ident($($parameter:ty)?))*) => {
        $(pub fn $method(self, $(_: $parameter)?) -> Self { self })*
    };
}

impl Divan {
    ignored! {
        config_with_args() color(impl Into<Option<bool>>) bytes_format(BytesFormat)
        sample_count(u32) min_time(Duration) max_time(Duration) skip_ext_time(bool)
        counter(impl IntoCounter) items_count(impl Into<ItemsCount>)
        bytes_count(impl Into<BytesCount>) chars_count(impl Into<CharsCount>)
        cycles_count(impl Into<CyclesCount>)
    }

    pub fn from_args() -> Self {
        twinprof_harness::start();
        Self::default()
    }

    pub fn main(&self) {
        __registry::run_all(&self.0);
    }

    pub fn run_benches(&self) {
        self.main();
    }

    pub fn test_benches(&self) {}

    pub fn list_benches(&self) {}

    pub fn run_ignored(mut self) -> Self {
        self.0.runs_ignored = true;
        self
    }

    pub fn run_only_ignored(mut self) -> Self {
        self.0.skips_others = true;
        self.run_ignored()
    }

    pub fn skip_exact(mut self, path: impl Into<String>) -> Self {
        self.0.skipped_paths.push(path.into());
        self
    }

    /// Skips the cases whose path contains `pattern`. It is taken as plain text, so fewer cases may
    /// be skipped than in divan.
    pub fn skip_regex(mut self, pattern: impl ToString) -> Self {
        self.0.skipped_parts.push(pattern.to_string());
        self
    }

    pub fn sample_size(mut self, size: u32) -> Self {
        self.0.overrides.sample_size = Some(size);
        self
    }

    pub fn threads<T: IntoIterator<Item = usize>>(mut self, threads: T) -> Self {
        self.0.overrides.threads = Some(Vec::from_iter(threads));
        self
    }
}

/// This allocator only passes calls on, since twinprof counts allocations by itself.
#[derive(Debug, Default)]
pub struct AllocProfiler<A = System>(A);

impl AllocProfiler {
    pub const fn system() -> Self {
        Self(System)
    }
}

impl<A> AllocProfiler<A> {
    pub const fn new(allocator: A) -> Self {
        Self(allocator)
    }
}

// SAFETY: every call goes to `A` unchanged, and its result is returned unchanged.
unsafe impl<A: GlobalAlloc> GlobalAlloc for AllocProfiler<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.alloc(layout)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.0.alloc_zeroed(layout)
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        self.0.realloc(block, layout, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.dealloc(block, layout);
    }
}

//! Stands in for the library benchmarks of gungraun, which was called iai-callgrind. Each call of a
//! benchmark gets new arguments, whose making is left out, as are the teardown and the result's drop.
//!
//! The macros drop every `config`, since it only sets up Valgrind's tools. The types for those
//! exist, so that a bench's imports resolve.

pub use std::hint::black_box;

pub use twinprof_gungraun_macros::library_benchmark;
use twinprof_harness::Batches;
#[doc(hidden)]
pub use twinprof_harness::{group as __group, start as __start};

pub mod prelude {
    pub use crate::{library_benchmark, library_benchmark_group, main, LibraryBenchmarkConfig};
}

macro_rules! unused_types {
    ($($name:ident)*) => { $(#[derive(Clone, Debug, Default)] pub struct $name;)* };
}

unused_types! {
    Bbv Cachegrind CachegrindMetric CachegrindMetrics Callgrind CallgrindMetrics Dhat DhatMetric
    DhatMetrics Direction Drd EntryPoint ErrorMetric EventKind FlamegraphConfig FlamegraphKind
    Helgrind LibraryBenchmarkConfig Limit Massif Memcheck OutputFormat RegressionConfig Tool
    ValgrindTool
}

#[doc(hidden)]
pub fn __case<I, O, T>(
    name: &str,
    mut arguments: impl FnMut() -> I,
    mut benchmark: impl FnMut(I) -> O,
    mut teardown: impl FnMut(O) -> T,
) {
    twinprof_harness::case(name, &mut |watch| {
        // A batch has one call, since inputs are written to be made one at a time.
        let began = watch.begin_loop();
        for _ in watch.batch_sizes(Batches::OfSize(1)) {
            let input = black_box(arguments());
            let started = watch.start();
            let output = black_box(benchmark(input));
            watch.stop(started);
            watch.keep_output(Some(&output));
            teardown(output);
        }
        watch.end_loop(began);
    });
}

/// Reads `key = value` options, which either `;` or `,` ends, up to the list that comes last. It then
/// calls the macro `$then` with the set-up, the teardown and that list.
#[doc(hidden)]
#[macro_export]
macro_rules! __options {
    ($then:tt $before:tt $after:tt benchmarks = $($list:tt)*) => { $crate::__options!(@list $then $before $after $($list)*); };
    ($then:tt $before:tt $after:tt library_benchmark_groups = $($list:tt)*) => { $crate::__options!(@list $then $before $after $($list)*); };
    (@list $then:tt $before:tt $after:tt [$($list:tt)*] $($end:tt)*) => { $crate::__options!(@list $then $before $after $($list)*); };
    (@list [$then:ident $($name:ident)?] $before:tt $after:tt $($item:ident),+ $(,)? $(;)?) => {
        $crate::$then!(@$($name)? $before $after $($item)+);
    };
    (@set $then:tt $before:tt $after:tt setup $value:tt $($rest:tt)*) => { $crate::__options!($then $value $after $($rest)*); };
    (@set $then:tt $before:tt $after:tt teardown $value:tt $($rest:tt)*) => { $crate::__options!($then $before $value $($rest)*); };
    (@set $then:tt $before:tt $after:tt $key:ident $value:tt $($rest:tt)*) => { $crate::__options!($then $before $after $($rest)*); };
    ($then:tt $before:tt $after:tt $key:ident = $value:expr; $($rest:tt)*) => { $crate::__options!(@set $then $before $after $key [$value] $($rest)*); };
    ($then:tt $before:tt $after:tt $key:ident = $value:expr, $($rest:tt)*) => { $crate::__options!(@set $then $before $after $key [$value] $($rest)*); };
    ($($unknown:tt)*) => { compile_error!("twinprof supports only gungraun's library benchmarks"); };
}

#[macro_export]
macro_rules! library_benchmark_group {
    (@$group:ident [$($before:expr)?] [$($after:expr)?] $($function:ident)+) => {
        pub mod $group {
            use super::*;

            pub fn __run() {
                $crate::__group(stringify!($group), || {
                    $($before;)?
                    $($function::__define(stringify!($group));)+
                    $($after;)?
                });
            }
        }
    };
    (name = $group:ident $separator:tt $($options:tt)*) => {
        $crate::__options!([library_benchmark_group $group] [] [] $($options)*);
    };
}

#[macro_export]
macro_rules! main {
    (@[$($before:expr)?] [$($after:expr)?] $($group:ident)+) => {
        /// The attribute finds the stand-in here, whatever the bench calls that crate.
        mod __twinprof {
            pub use $crate::__case;
        }

        fn main() {
            $crate::__start();
            $($before;)?
            $($group::__run();)+
            $($after;)?
        }
    };
    ($($options:tt)*) => { $crate::__options!([main] [] [] $($options)*); };
}

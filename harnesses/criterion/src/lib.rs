//! Stands in for criterion 0.3 to 0.8, with the API that their manuals give. Settings of the
//! statistics and the reports are accepted, and have no effect.

pub mod async_executor;
mod bencher;
mod group;
mod legacy;
pub mod measurement;
mod settings;

pub use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

pub use bencher::{AsyncBencher, BatchSize, Bencher, WrapperRunner};
pub use group::{BenchmarkGroup, BenchmarkId, IntoBenchmarkId};
pub use legacy::{Benchmark, BenchmarkDefinition, Fun, ParameterizedBenchmark};
use measurement::{Measurement, WallTime};
use settings::ignored;
pub use settings::{
    AxisScale, Baseline, BenchmarkFilter, PlotConfiguration, PlottingBackend, SamplingMode,
    Throughput,
};
#[doc(hidden)]
pub use twinprof_harness::group as __group;

pub mod profiler {
    use std::path::Path;

    pub trait Profiler {
        fn start_profiling(&mut self, benchmark_id: &str, benchmark_dir: &Path);

        fn stop_profiling(&mut self, benchmark_id: &str, benchmark_dir: &Path);
    }

    pub struct ExternalProfiler;

    impl Profiler for ExternalProfiler {
        fn start_profiling(&mut self, _: &str, _: &Path) {}

        fn stop_profiling(&mut self, _: &str, _: &Path) {}
    }
}

pub struct Criterion<M: Measurement = WallTime>(M);

impl Default for Criterion {
    fn default() -> Self {
        twinprof_harness::start();
        Self(WallTime)
    }
}

impl<M: Measurement> Criterion<M> {
    ignored! { by value:
        configure_from_args() with_plots() without_plots() with_output_color(bool)
        sample_size(usize) nresamples(usize) warm_up_time(Duration) measurement_time(Duration)
        noise_threshold(f64) confidence_level(f64) significance_level(f64)
        plotting_backend(PlottingBackend) output_directory(&Path) profile_time(Option<Duration>)
        save_baseline(String) retain_baseline(String, bool)
        with_filter(impl Into<String>) with_benchmark_filter(BenchmarkFilter)
    }

    pub fn with_profiler<P: profiler::Profiler + 'static>(self, _: P) -> Self {
        self
    }

    pub fn with_measurement<N: Measurement>(self, measurement: N) -> Criterion<N> {
        Criterion(measurement)
    }

    pub fn can_plot(&self) -> bool {
        false
    }

    pub fn final_summary(&self) {}

    pub fn benchmark_group<S: Into<String>>(&mut self, name: S) -> BenchmarkGroup<'_, M> {
        BenchmarkGroup::new(&self.0, Some(name.into()))
    }

    pub fn bench_function<F>(&mut self, name: &str, case: F) -> &mut Self
    where
        F: FnMut(&mut Bencher<'_, M>),
    {
        BenchmarkGroup::new(&self.0, None).bench_function(name, case);
        self
    }

    pub fn bench_with_input<F, I>(&mut self, id: BenchmarkId, input: &I, case: F) -> &mut Self
    where
        F: FnMut(&mut Bencher<'_, M>, &I),
    {
        BenchmarkGroup::new(&self.0, None).bench_with_input(id, input, case);
        self
    }
}

#[macro_export]
macro_rules! criterion_group {
    (name = $group:ident; config = $config:expr; targets = $($function:path),+ $(,)*) => {
        #[allow(missing_docs)]
        pub fn $group() {
            let mut configured: $crate::Criterion<_> = $config;
            $($crate::__group(
                concat!(module_path!(), "::", stringify!($group), "::", stringify!($function)),
                || _ = $function(&mut configured),
            );)+
        }
    };
    ($group:ident, $($function:path),+ $(,)*) => {
        $crate::criterion_group! {
            name = $group; config = $crate::Criterion::default(); targets = $($function),+
        }
    };
}

#[macro_export]
macro_rules! criterion_main {
    ($($group:path),+ $(,)*) => {
        fn main() {
            $($group();)+
        }
    };
}

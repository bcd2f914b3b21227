//! Groups, and the names of their cases.

use std::fmt::Display;
use std::time::Duration;

use crate::measurement::Measurement;
use crate::settings::ignored;
use crate::{Bencher, PlotConfiguration, SamplingMode, Throughput};

pub struct BenchmarkGroup<'a, M: Measurement> {
    measurement: &'a M,
    name: Option<String>,
    throughput: Option<Throughput>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BenchmarkId(pub(crate) Vec<String>);

impl BenchmarkId {
    pub fn new<S: Into<String>, P: Display>(function: S, parameter: P) -> Self {
        Self(vec![function.into(), parameter.to_string()])
    }

    pub fn from_parameter<P: Display>(parameter: P) -> Self {
        Self(vec![parameter.to_string()])
    }
}

pub trait IntoBenchmarkId {
    fn into_benchmark_id(self) -> BenchmarkId;
}

impl IntoBenchmarkId for BenchmarkId {
    fn into_benchmark_id(self) -> BenchmarkId {
        self
    }
}

impl<S: Into<String>> IntoBenchmarkId for S {
    fn into_benchmark_id(self) -> BenchmarkId {
        BenchmarkId(vec![self.into()])
    }
}

impl<'a, M: Measurement> BenchmarkGroup<'a, M> {
    pub(crate) fn new(measurement: &'a M, name: Option<String>) -> Self {
        Self { measurement, name, throughput: None }
    }

    ignored! { by reference:
        sample_size(usize) nresamples(usize) warm_up_time(Duration) measurement_time(Duration)
        noise_threshold(f64) confidence_level(f64) significance_level(f64)
        plot_config(PlotConfiguration) sampling_mode(SamplingMode)
    }

    pub fn throughput(&mut self, throughput: Throughput) -> &mut Self {
        self.throughput = Some(throughput);
        self
    }

    pub fn bench_function<ID: IntoBenchmarkId, F>(&mut self, id: ID, mut case: F) -> &mut Self
    where
        F: FnMut(&mut Bencher<'_, M>),
    {
        let parts = Vec::from_iter(self.name.iter().cloned().chain(id.into_benchmark_id().0));
        twinprof_harness::case(&parts.join("/"), &mut |watch| {
            watch.throughput = self.throughput.as_ref().map(Into::into);
            case(&mut Bencher { watch, measurement: self.measurement });
        });
        self
    }

    pub fn bench_with_input<ID: IntoBenchmarkId, F, I: ?Sized>(
        &mut self,
        id: ID,
        input: &I,
        mut case: F,
    ) -> &mut Self
    where
        F: FnMut(&mut Bencher<'_, M>, &I),
    {
        self.bench_function(id, |bencher| case(bencher, std::hint::black_box(input)))
    }

    pub fn finish(self) {}
}

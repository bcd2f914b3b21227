//! The ways to define cases that criterion 0.3 has, and 0.4 dropped.

use std::fmt::Debug;
use std::time::Duration;

use crate::measurement::{Measurement, WallTime};
use crate::settings::ignored;
use crate::{Bencher, BenchmarkId, Criterion, PlotConfiguration, SamplingMode, Throughput};

type Case<T, M> = Box<dyn FnMut(&mut Bencher<'_, M>, &T)>;
type ThroughputOf<T> = Box<dyn Fn(&T) -> Throughput>;

pub struct Fun<I, M: Measurement = WallTime>(String, Case<I, M>);

pub struct Benchmark<M: Measurement = WallTime>(ParameterizedBenchmark<(), M>);

pub struct ParameterizedBenchmark<T, M: Measurement = WallTime> {
    functions: Vec<Fun<T, M>>,
    parameters: Vec<T>,
    throughput: Option<ThroughputOf<T>>,
}

pub trait BenchmarkDefinition<M: Measurement = WallTime> {
    #[doc(hidden)]
    fn run(self, group: &str, criterion: &mut Criterion<M>);
}

macro_rules! ignored_settings {
    () => {
        ignored! { by value:
            sample_size(usize) nresamples(usize) warm_up_time(Duration) measurement_time(Duration)
            noise_threshold(f64) confidence_level(f64) significance_level(f64)
            plot_config(PlotConfiguration) sampling_mode(SamplingMode)
        }
    };
}

impl<I, M: Measurement> Fun<I, M> {
    pub fn new<F: FnMut(&mut Bencher<'_, M>, &I) + 'static>(name: &str, case: F) -> Self {
        Self(name.to_owned(), Box::new(case))
    }
}

impl<M: Measurement> Benchmark<M> {
    ignored_settings!();

    pub fn new(
        name: impl Into<String>,
        mut case: impl FnMut(&mut Bencher<'_, M>) + 'static,
    ) -> Self {
        Self(ParameterizedBenchmark::new(name, move |bencher, ()| case(bencher), [()]))
    }

    pub fn with_function(
        self,
        name: impl Into<String>,
        mut case: impl FnMut(&mut Bencher<'_, M>) + 'static,
    ) -> Self {
        Self(self.0.with_function(name, move |bencher, ()| case(bencher)))
    }

    pub fn throughput(self, throughput: Throughput) -> Self {
        Self(self.0.throughput(move |()| throughput.clone()))
    }
}

impl<T, M: Measurement> ParameterizedBenchmark<T, M> {
    ignored_settings!();

    pub fn new(
        name: impl Into<String>,
        case: impl FnMut(&mut Bencher<'_, M>, &T) + 'static,
        parameters: impl IntoIterator<Item = T>,
    ) -> Self {
        let functions = vec![Fun::new(&name.into(), case)];
        Self { functions, parameters: Vec::from_iter(parameters), throughput: None }
    }

    pub fn with_function(
        mut self,
        name: impl Into<String>,
        case: impl FnMut(&mut Bencher<'_, M>, &T) + 'static,
    ) -> Self {
        self.functions.push(Fun::new(&name.into(), case));
        self
    }

    pub fn throughput(self, of: impl Fn(&T) -> Throughput + 'static) -> Self {
        Self { throughput: Some(Box::new(of)), ..self }
    }
}

impl<M: Measurement> BenchmarkDefinition<M> for Benchmark<M> {
    fn run(self, group: &str, criterion: &mut Criterion<M>) {
        self.0.run(group, criterion);
    }
}

impl<T: Debug, M: Measurement> BenchmarkDefinition<M> for ParameterizedBenchmark<T, M> {
    /// A name leaves out a lone function that is called like its group, and a lone parameter.
    fn run(self, group_name: &str, criterion: &mut Criterion<M>) {
        let (mut group, is_alone) =
            (criterion.benchmark_group(group_name), self.functions.len() == 1);
        for Fun(name, mut case) in self.functions {
            for parameter in &self.parameters {
                let function = (!is_alone || name != group_name).then(|| name.clone());
                let shown = (self.parameters.len() > 1).then(|| format!("{parameter:?}"));
                if let Some(of) = &self.throughput {
                    group.throughput(of(parameter));
                }
                let id = BenchmarkId(function.into_iter().chain(shown).collect());
                group.bench_with_input(id, parameter, &mut case);
            }
        }
    }
}

impl<M: Measurement> Criterion<M> {
    pub fn bench<B: BenchmarkDefinition<M>>(&mut self, group: &str, benchmark: B) -> &mut Self {
        benchmark.run(group, self);
        self
    }

    pub fn bench_functions<I: Debug>(
        &mut self,
        group: &str,
        functions: Vec<Fun<I, M>>,
        input: I,
    ) -> &mut Self {
        let parameters = vec![input];
        self.bench(group, ParameterizedBenchmark { functions, parameters, throughput: None })
    }

    pub fn bench_function_over_inputs<I, F>(&mut self, name: &str, case: F, inputs: I) -> &mut Self
    where
        I: IntoIterator<Item: Debug>,
        F: FnMut(&mut Bencher<'_, M>, &I::Item) + 'static,
    {
        self.bench(name, ParameterizedBenchmark::new(name, case, inputs))
    }
}

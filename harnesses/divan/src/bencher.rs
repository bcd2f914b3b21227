//! divan's timing loops. None of them measures the drop of an output.

use std::hint::black_box;
use std::marker::PhantomData;

use twinprof_harness::{refuse, Batches, Stopwatch};

use crate::counter::{Counter, IntoCounter, Unsigned};

/// Batches are small because divan's samples last microseconds, so that few inputs and outputs are
/// alive at once.
const SMALL_BATCHES: Batches = Batches::AtMost(500);

#[must_use = "a routine must be given to it"]
pub struct Bencher<'a, 'b, C = WithoutInputs> {
    watch: &'a mut Stopwatch,
    sample_size: Option<u32>,
    threads: usize,
    inputs: C,
    lifetime: PhantomData<&'b ()>,
}

pub struct WithoutInputs;

pub struct WithInputs<G>(G);

impl<'a, 'b> Bencher<'a, 'b> {
    pub(crate) fn new(watch: &'a mut Stopwatch, sample_size: Option<u32>, threads: usize) -> Self {
        Self { watch, sample_size, threads, inputs: WithoutInputs, lifetime: PhantomData }
    }

    pub fn bench<O, B: FnMut() -> O>(self, routine: B) {
        self.on_one_thread().bench_local(routine);
    }

    pub fn bench_local<O, B: FnMut() -> O>(self, mut routine: B) {
        if std::mem::needs_drop::<O>() {
            self.with_inputs(|| ()).bench_local_values(|()| routine());
        } else {
            self.watch.repeat(routine);
        }
    }

    pub fn with_inputs<G>(self, make_input: G) -> Bencher<'a, 'b, WithInputs<G>> {
        let Self { watch, sample_size, threads, lifetime, .. } = self;
        Bencher { watch, sample_size, threads, inputs: WithInputs(make_input), lifetime }
    }
}

impl<C> Bencher<'_, '_, C> {
    pub fn counter<K: IntoCounter>(self, counter: K) -> Self {
        self.watch.throughput = Some(counter.into_counter().__throughput());
        self
    }

    fn on_one_thread(self) -> Self {
        if self.threads != 1 {
            refuse("twinprof does not support divan's `threads` option with more than one thread");
        }
        self
    }

    fn batches(&self) -> Batches {
        self.sample_size.map_or(SMALL_BATCHES, |size| Batches::OfSize(size.into()))
    }
}

impl<I, G: FnMut() -> I> Bencher<'_, '_, WithInputs<G>> {
    /// Sets the throughput from one generated input, which stands for all of them.
    pub fn input_counter<K: IntoCounter, F: Fn(&I) -> K>(mut self, count: F) -> Self {
        let counter = count(&(self.inputs.0)());
        self.counter(counter)
    }

    pub fn count_inputs_as<K: Counter + From<u64> + IntoCounter>(self) -> Self
    where
        I: Unsigned,
    {
        self.input_counter(|input| K::from(input.widened()))
    }

    pub fn bench_values<O, B: FnMut(I) -> O>(self, routine: B) {
        self.on_one_thread().bench_local_values(routine);
    }

    pub fn bench_refs<O, B: FnMut(&mut I) -> O>(self, routine: B) {
        self.on_one_thread().bench_local_refs(routine);
    }

    pub fn bench_local_values<O, B: FnMut(I) -> O>(self, mut routine: B) {
        let batches = self.batches();
        self.watch.by_value(batches, self.inputs.0, |input| black_box(routine(input)));
    }

    pub fn bench_local_refs<O, B: FnMut(&mut I) -> O>(self, mut routine: B) {
        let batches = self.batches();
        self.watch.by_reference(batches, self.inputs.0, |input| black_box(routine(input)));
    }
}

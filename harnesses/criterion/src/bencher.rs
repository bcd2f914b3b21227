//! criterion's timing loops.

use std::future::Future;
use std::hint::black_box;

use twinprof_harness::{refuse, Batches, Stopwatch};

use crate::async_executor::AsyncExecutor;
use crate::measurement::{Measurement, WallTime};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BatchSize {
    SmallInput,
    LargeInput,
    PerIteration,
    NumBatches(u64),
    NumIterations(u64),
}

impl From<BatchSize> for Batches {
    fn from(size: BatchSize) -> Self {
        match size {
            BatchSize::SmallInput => Self::AtMost(10),
            BatchSize::LargeInput => Self::AtMost(1000),
            BatchSize::PerIteration => Self::OfSize(1),
            BatchSize::NumBatches(count) => Self::AtMost(count),
            BatchSize::NumIterations(size) => Self::OfSize(size),
        }
    }
}

pub struct Bencher<'a, M: Measurement = WallTime> {
    pub(crate) watch: &'a mut Stopwatch,
    pub(crate) measurement: &'a M,
}

impl<'a, M: Measurement> Bencher<'a, M> {
    pub fn iter<O, R: FnMut() -> O>(&mut self, routine: R) {
        self.watch.repeat(routine);
    }

    pub fn iter_custom<R: FnMut(u64) -> M::Value>(&mut self, mut routine: R) {
        self.watch.self_timed(&mut |iterations| {
            let time = self.measurement.__as_time(routine(iterations));
            time.unwrap_or_else(|| {
                refuse("twinprof does not support iter_custom with a custom Measurement")
            })
        });
    }

    pub fn iter_batched<I, O, S, R>(&mut self, setup: S, routine: R, size: BatchSize)
    where
        S: FnMut() -> I,
        R: FnMut(I) -> O,
    {
        self.watch.by_value(size.into(), setup, routine);
    }

    pub fn iter_batched_ref<I, O, S, R>(&mut self, setup: S, routine: R, size: BatchSize)
    where
        S: FnMut() -> I,
        R: FnMut(&mut I) -> O,
    {
        self.watch.by_reference(size.into(), setup, routine);
    }

    pub fn iter_with_setup<I, O, S: FnMut() -> I, R: FnMut(I) -> O>(
        &mut self,
        setup: S,
        routine: R,
    ) {
        self.iter_batched(setup, routine, BatchSize::PerIteration);
    }

    pub fn iter_with_large_setup<I, O, S, R>(&mut self, setup: S, routine: R)
    where
        S: FnMut() -> I,
        R: FnMut(I) -> O,
    {
        self.iter_batched(setup, routine, BatchSize::NumBatches(1));
    }

    pub fn iter_with_large_drop<O, R: FnMut() -> O>(&mut self, mut routine: R) {
        self.iter_batched(|| (), |()| routine(), BatchSize::SmallInput);
    }

    /// This is criterion2's loop. Only what `setup` passes to its runner is measured.
    pub fn iter_with_setup_wrapper<S: FnMut(&mut WrapperRunner<'_, '_, M>)>(
        &mut self,
        mut setup: S,
    ) {
        let began = self.watch.begin_loop();
        for _ in 0..self.watch.iterations() {
            setup(&mut WrapperRunner(self));
        }
        self.watch.end_loop(began);
    }

    pub fn to_async<'b, A: AsyncExecutor>(&'b mut self, executor: A) -> AsyncBencher<'a, 'b, A, M> {
        AsyncBencher { bencher: self, executor }
    }
}

pub struct WrapperRunner<'a, 'b, M: Measurement = WallTime>(&'b mut Bencher<'a, M>);

impl<M: Measurement> WrapperRunner<'_, '_, M> {
    pub fn run<O, R: FnOnce() -> O>(&mut self, routine: R) -> O {
        let started = self.0.watch.start();
        let output = black_box(routine());
        self.0.watch.stop(started);
        self.0.watch.keep_output(Some(&output));
        output
    }
}

/// The executor is entered once for many iterations, so that its own cost does not count for each.
pub struct AsyncBencher<'a, 'b, A: AsyncExecutor, M: Measurement = WallTime> {
    bencher: &'b mut Bencher<'a, M>,
    executor: A,
}

impl<A: AsyncExecutor, M: Measurement> AsyncBencher<'_, '_, A, M> {
    pub fn iter<O, R: FnMut() -> F, F: Future<Output = O>>(&mut self, mut routine: R) {
        let watch = &mut *self.bencher.watch;
        self.executor.block_on(async {
            let (began, mut left) = (watch.begin_loop(), watch.iterations());
            let started = watch.start();
            let last = loop {
                let result = black_box(routine().await);
                left -= 1;
                if left == 0 {
                    break result;
                }
            };
            watch.keep_output(Some(&last));
            drop(last);
            watch.stop(started);
            watch.end_loop(began);
        });
    }

    pub fn iter_custom<R: FnMut(u64) -> F, F: Future<Output = M::Value>>(
        &mut self,
        mut routine: R,
    ) {
        let executor = &self.executor;
        self.bencher
            .iter_custom(|iterations| executor.block_on(async { routine(iterations).await }));
    }

    pub fn iter_batched<I, O, S, R, F>(&mut self, mut setup: S, mut routine: R, size: BatchSize)
    where
        S: FnMut() -> I,
        R: FnMut(I) -> F,
        F: Future<Output = O>,
    {
        let watch = &mut *self.bencher.watch;
        self.executor.block_on(async {
            let began = watch.begin_loop();
            for size in watch.batch_sizes(size.into()) {
                let mut inputs = black_box(Vec::from_iter((0..size).map(|_| setup())));
                let (mut inputs, mut outputs) = (inputs.drain(..), Vec::with_capacity(size));
                let started = watch.start();
                for input in &mut inputs {
                    outputs.push(routine(input).await);
                }
                watch.stop(started);
                watch.keep_output(outputs.last());
                black_box(outputs);
            }
            watch.end_loop(began);
        });
    }

    pub fn iter_batched_ref<I, O, S, R, F>(&mut self, setup: S, mut routine: R, size: BatchSize)
    where
        S: FnMut() -> I,
        R: FnMut(&mut I) -> F,
        F: Future<Output = O>,
    {
        let with_input = |mut input| {
            let future = routine(&mut input);
            async { (future.await, input) }
        };
        self.iter_batched(setup, with_input, size);
    }

    pub fn iter_with_setup<I, O, S, R, F>(&mut self, setup: S, routine: R)
    where
        S: FnMut() -> I,
        R: FnMut(I) -> F,
        F: Future<Output = O>,
    {
        self.iter_batched(setup, routine, BatchSize::PerIteration);
    }

    pub fn iter_with_large_setup<I, O, S, R, F>(&mut self, setup: S, routine: R)
    where
        S: FnMut() -> I,
        R: FnMut(I) -> F,
        F: Future<Output = O>,
    {
        self.iter_batched(setup, routine, BatchSize::NumBatches(1));
    }

    pub fn iter_with_large_drop<O, R: FnMut() -> F, F: Future<Output = O>>(
        &mut self,
        mut routine: R,
    ) {
        self.iter_batched(|| (), |()| routine(), BatchSize::SmallInput);
    }
}

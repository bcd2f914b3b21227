//! The loops that run a routine, and that leave its set-up and its drops out of what is measured.

use std::hint::black_box;
use std::mem::{needs_drop, MaybeUninit};
use std::time::Duration;

use crate::channel::Record;
use crate::host::now_ns;
use crate::{boundary, clock_watch, refuse};

/// The settings and measurements of one call of a case.
#[derive(Clone, Copy, Default)]
pub struct Stopwatch {
    pub(crate) iterations: u64,
    pub(crate) measured_ns: u64,
    /// The time of the whole loop, including the set-up and the drops of its batches.
    pub(crate) loop_ns: u64,
    pub(crate) batches: u64,
    /// What reading the clock added to `measured_ns`.
    pub(crate) clock_ns: u64,
    /// Whether the last result of each batch is added to the case's output.
    keeps_output: bool,
    pub(crate) is_self_timed: bool,
    pub throughput: Option<Throughput>,
    loops: u32,
    /// The number of the loop that twinprof measures, by its boundaries. If a case has several
    /// loops, the real harnesses keep the last.
    marked_loop: Option<u32>,
}

/// What one iteration processes.
#[derive(Clone, Copy)]
pub struct Throughput {
    pub unit: &'static str,
    pub amount: u64,
}

/// How iterations are divided into batches, each of whose inputs are made together.
#[derive(Clone, Copy)]
pub enum Batches {
    AtMost(u64),
    OfSize(u64),
}

impl Stopwatch {
    pub(crate) fn timed(iterations: u64, run: &mut dyn FnMut(&mut Self)) -> Self {
        Self { iterations, ..Self::default() }.call(run)
    }

    /// Calls the case to warm it up, and takes its output, since this call is not measured.
    pub(crate) fn warm_up(iterations: u64, run: &mut dyn FnMut(&mut Self)) -> Self {
        Self { iterations, keeps_output: true, ..Self::default() }.call(run)
    }

    fn call(mut self, run: &mut dyn FnMut(&mut Self)) -> Self {
        run(&mut self);
        if self.loops == 0 {
            refuse("this case never gives its bencher a routine to measure");
        }
        self
    }

    /// Calls the case with boundaries around its last loop. `self` is an earlier call of the same
    /// case, which tells how many loops there are.
    pub(crate) fn run_between_boundaries(self, iterations: u64, run: &mut dyn FnMut(&mut Self)) {
        run(&mut Self { iterations, marked_loop: Some(self.loops), ..Self::default() });
    }

    pub fn iterations(&self) -> u64 {
        self.iterations
    }

    pub fn repeat<O>(&mut self, mut routine: impl FnMut() -> O) {
        if !cfg!(feature = "outputs") {
            let (began, iterations) = (self.begin_loop(), self.iterations);
            let started = self.start();
            for _ in 0..iterations {
                black_box(routine());
            }
            self.stop(started);
            return self.end_loop(began);
        }
        // Once its address has escaped, each `black_box(())` makes the result be stored. That costs
        // about as much as `black_box(routine())`, and leaves the last result to be the output.
        let mut result = MaybeUninit::<O>::uninit();
        black_box(result.as_mut_ptr());
        let (began, iterations) = (self.begin_loop(), self.iterations);
        assert!(iterations > 0);
        let started = self.start();
        // The routine is called in one place, as in the real harness, and so is inlined alike.
        for left in (0..iterations).rev() {
            result.write(routine());
            black_box(());
            if needs_drop::<O>() {
                if left == 0 {
                    // SAFETY: it has just been written.
                    self.keep_output(Some(unsafe { result.assume_init_ref() }));
                }
                // SAFETY: it has just been written, and is not read again before the next write.
                unsafe { result.assume_init_drop() };
            }
        }
        self.stop(started);
        if !needs_drop::<O>() {
            // SAFETY: the loop has written it at least once, and has not dropped it.
            self.keep_output(Some(unsafe { result.assume_init_ref() }));
        }
        self.end_loop(began);
    }

    /// The routine owns its input, so dropping that is measured. Dropping its output is not.
    #[inline(never)]
    pub fn by_value<I, O>(
        &mut self,
        batches: Batches,
        mut setup: impl FnMut() -> I,
        mut routine: impl FnMut(I) -> O,
    ) {
        let began = self.begin_loop();
        for size in self.batch_sizes(batches) {
            let mut inputs = black_box(Vec::from_iter((0..size).map(|_| setup())));
            let (mut inputs, mut outputs) = (inputs.drain(..), Vec::with_capacity(size));
            let started = self.start();
            for input in &mut inputs {
                outputs.push(routine(input));
            }
            self.stop(started);
            self.keep_output(outputs.last());
            black_box(outputs);
        }
        self.end_loop(began);
    }

    /// Neither the input's drop nor the output's is measured.
    #[inline(never)]
    pub fn by_reference<I, O>(
        &mut self,
        batches: Batches,
        mut setup: impl FnMut() -> I,
        mut routine: impl FnMut(&mut I) -> O,
    ) {
        let began = self.begin_loop();
        for size in self.batch_sizes(batches) {
            let mut inputs = black_box(Vec::from_iter((0..size).map(|_| setup())));
            let mut outputs = Vec::with_capacity(size);
            let started = self.start();
            for input in &mut inputs {
                outputs.push(routine(input));
            }
            self.stop(started);
            self.keep_output(outputs.last());
            black_box((outputs, inputs));
        }
        self.end_loop(began);
    }

    /// Runs a loop that times itself. `run_loop` makes every iteration, and returns how long the
    /// part that counts took.
    pub fn self_timed(&mut self, run_loop: &mut dyn FnMut(u64) -> Duration) {
        let began = self.begin_loop();
        let (iterations, is_marked) = (self.iterations, self.is_marked());
        let (stated, seen) = clock_watch::watch(is_marked, || run_loop(iterations));
        (self.measured_ns, self.batches) = (stated.as_nanos() as u64, seen.intervals);
        self.is_self_timed = true;
        if is_marked && (seen.intervals == 0 || seen.ns.abs_diff(self.measured_ns) > seen.ns / 100)
        {
            refuse(
                "twinprof has only a time for this iter_custom: what it returns is not the sum of \
                 the intervals between its readings of the clock, so the work that counts is unknown",
            );
        }
        self.end_loop(began);
    }

    /// Adds a result to the case's output, if this is the call that keeps the output.
    #[inline(always)]
    pub fn keep_output<O>(&self, result: Option<&O>) {
        if cfg!(feature = "outputs") && self.keeps_output {
            result.into_iter().for_each(crate::output::add);
        }
    }

    pub fn batch_sizes(&self, batches: Batches) -> impl Iterator<Item = usize> {
        let iterations = self.iterations;
        let size = match batches {
            Batches::AtMost(count) => iterations.div_ceil(count.max(1)),
            Batches::OfSize(size) => size.clamp(1, iterations),
        };
        (0..iterations.div_ceil(size)).map(move |done| size.min(iterations - done * size) as usize)
    }

    /// Starts a loop, and returns the time that [`Self::end_loop`] needs.
    pub fn begin_loop(&mut self) -> u64 {
        self.loops += 1;
        (self.measured_ns, self.clock_ns, self.batches) = (0, 0, 0);
        now_ns()
    }

    pub fn end_loop(&mut self, began: u64) {
        self.loop_ns = now_ns() - began;
    }

    /// Starts measuring a batch, and returns what [`Self::stop`] needs.
    #[inline(always)]
    pub fn start(&mut self) -> Option<u64> {
        self.batches += 1;
        if self.is_marked() {
            boundary(Record::SetupEnd, "");
            return None;
        }
        Some(self.read_a_warm_clock())
    }

    /// Reads the clock three times. After a long set-up the first reading is slow, and the next two
    /// show what a reading costs just now.
    #[inline(never)]
    fn read_a_warm_clock(&mut self) -> u64 {
        black_box(now_ns());
        let (first, second) = (now_ns(), now_ns());
        self.clock_ns += second - first;
        second
    }

    #[inline(always)]
    pub fn stop(&mut self, started: Option<u64>) {
        match started {
            Some(started) => self.measured_ns += now_ns() - started,
            None => boundary(Record::SetupBegin, ""),
        }
    }

    fn is_marked(&self) -> bool {
        self.marked_loop == Some(self.loops)
    }
}

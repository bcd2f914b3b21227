//! Builds and counts budgets' workloads. The cases of one suite share a build.

use std::rc::Rc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use twinprof_analysis::analysis;
use twinprof_analysis::analysis::Measurement;
use twinprof_measure::capture::backend::Backend;
use twinprof_measure::capture::benchmark::{Benchmark, CountedBenchmark, count_each};
use twinprof_measure::capture::cases::Mode;
use twinprof_measure::instrument::CountRequest;
use twinprof_measure::project::recipe::Platform;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_model::profile::{Caveat, CaveatKind, OutputDigest};
use twinprof_model::system::failure::{Failure, FailureKind};
use twinprof_model::system::step;

use super::rebuild::BudgetedWorkload;
use crate::workflow::prepare::{CountAllocations, Prepared, prepare};
use crate::workflow::size;

#[derive(Default)]
pub struct Counter {
    /// By all that says how a workload is built.
    prepared: IndexMap<String, Result<Rc<Prepared>, Failure>>,
}

pub struct Measured {
    /// The subject, with the iterations that were chosen for a new case.
    pub subject: BudgetedWorkload,
    pub now: Measurement,
    pub namespace: Vec<String>,
    pub why_no_allocations: Option<String>,
    pub why_no_native: Option<Failure>,
    pub caveats: Vec<Caveat>,
}

impl Counter {
    pub fn prepared(&mut self, subject: &BudgetedWorkload) -> Result<Rc<Prepared>, Failure> {
        let workload = &subject.workload;
        let native = subject.native.filter(|native| native.can_count().is_ok());
        let backends: Vec<_> = [subject.backend].into_iter().chain(native).collect();
        let keys = WorkloadSpec { case: None, iterations: None, ..workload.given.clone() };
        let names: Vec<_> = backends.iter().map(|backend| backend.name()).collect();
        let build = (
            &workload.build.variables,
            workload.build.takes_shipped_flags,
            workload.suite().map(|suite| suite.keeps_outputs),
        );
        let key = format!("{} {keys:?} {names:?} {build:?}", workload.bench_name());
        let prepare = || {
            let source = Source::working_tree(workload.clone());
            let mut prepared = prepare(&source, &backends[..1], CountAllocations::WhereCheap)?;
            // A workload that builds only for wasm keeps its other ceilings.
            if let Some(native) = native {
                let built =
                    prepare(&source, &[native], CountAllocations::Nowhere).map_err(Failure::from);
                prepared
                    .builds
                    .insert(native.name(), built.and_then(|built| built.builds[0].clone()));
            }
            Ok(Rc::new(prepared))
        };
        self.prepared.entry(key).or_insert_with(prepare).clone()
    }

    /// Lists the suites that have been built.
    pub fn suites(&self) -> impl Iterator<Item = &Prepared> {
        self.prepared
            .values()
            .flatten()
            .map(|prepared| &**prepared)
            .filter(|prepared| prepared.workload.suite().is_some())
    }

    fn benchmark(
        &mut self,
        subject: &BudgetedWorkload,
        backend: &dyn Backend,
    ) -> Result<Benchmark, Failure> {
        backend.can_count()?;
        let (prepared, workload) = (self.prepared(subject)?, &subject.workload);
        let refusal = |why: String| Err(Failure::new(FailureKind::BadInput, why));
        prepared.builds[&backend.name()].clone()?;
        match workload.case() {
            None if workload.suite().is_some() => {
                refusal("a suite has a budget for each case; remove this one, and run `twinprof budget set --benches`".into())
            }
            Some(case) if !prepared.case_names().contains(case) => {
                let unlisted: String = prepared.unlisted().iter().map(|why| format!("\n{why}")).collect();
                refusal(format!("the suite has no such case; if it is gone, remove its budget{unlisted}"))
            }
            case => prepared.benchmark(backend.name(), case, &[]),
        }
    }

    /// Counts each subject on the back end that `backend_of` gives it, if any.
    fn count(
        &mut self,
        subjects: &[&BudgetedWorkload],
        backend_of: fn(&BudgetedWorkload) -> Option<&'static dyn Backend>,
    ) -> Vec<Option<Result<(Benchmark, CountedBenchmark), Failure>>> {
        let benchmarks: Vec<_> = subjects
            .iter()
            .map(|subject| Some(self.benchmark(subject, backend_of(subject)?)))
            .collect();
        let wanted = benchmarks.iter().zip(subjects).filter_map(|(benchmark, subject)| {
            Some((benchmark.as_ref()?.as_ref().ok()?, subject.workload.iterations()))
        });
        let wanted: Vec<_> = wanted.collect();
        if let Some((first, _)) = wanted.first() {
            step(format_args!(
                "{} · {} · counting",
                subjects[0].workload.name,
                first.backend().name()
            ));
        }
        let mut counted =
            count_each(&wanted, CountRequest { system_apart: true, ..CountRequest::all_work() })
                .into_iter();
        let mut with_counts =
            |benchmark| Ok((benchmark, counted.next().expect("each was counted")?));
        benchmarks
            .into_iter()
            .map(|benchmark| Some(benchmark?.and_then(&mut with_counts)))
            .collect()
    }

    /// `records_output` says that the outputs will be stored, and so must be known to repeat.
    pub fn measure(
        &mut self,
        subjects: &[&BudgetedWorkload],
        records_output: bool,
    ) -> Vec<Result<Measured, Failure>> {
        let own = self.count(subjects, |subject| Some(subject.backend)).into_iter().flatten();
        let measure = |(subject, counted): (&&BudgetedWorkload, Result<_, Failure>)| {
            let (benchmark, counted) = counted?;
            Ok(Measured::new(subject, &benchmark, counted, records_output)?)
        };
        let mut all: Vec<Result<Measured, Failure>> =
            subjects.iter().zip(own).map(measure).collect();
        let counted: Vec<_> = all.iter().flatten().map(|measured| &measured.subject).collect();
        let native = self.count(&counted, |subject| subject.native);
        for (measured, native) in all.iter_mut().flatten().zip(native) {
            match native {
                Some(Ok((benchmark, counted))) => {
                    match repeatable_output(&benchmark, counted.iterations, records_output) {
                        Ok(output) => measured.now.build.native_output = output,
                        Err(why) => {
                            measured.why_no_native = Some(why.into());
                            continue;
                        }
                    }
                    measured.now.add(&counted.profile);
                    measured
                        .caveats
                        .extend(counted.profile.facts.into_iter().flat_map(|facts| facts.notes));
                }
                Some(Err(why)) => measured.why_no_native = Some(why),
                None => {}
            }
        }
        all
    }
}

/// Returns a plain run's output. With `must_repeat`, one that a second run does not repeat is none.
fn repeatable_output(
    benchmark: &Benchmark,
    iterations: u64,
    must_repeat: bool,
) -> Result<Option<OutputDigest>> {
    let loaded = benchmark.load(Mode::Fixed, iterations)?;
    let output = loaded.run()?.facts.output.filter(|output| output.bytes > 0);
    let varies = must_repeat && output.is_some() && loaded.run()?.facts.output != output;
    Ok(output.filter(|_| !varies))
}

impl Measured {
    fn new(
        subject: &BudgetedWorkload,
        benchmark: &Benchmark,
        counted: CountedBenchmark,
        records_output: bool,
    ) -> Result<Self> {
        let CountedBenchmark { profile, iterations } = counted;
        let subject = match benchmark.case() {
            Some(case) if subject.workload.iterations().is_none() => {
                subject.with_case(&case.name, Some(iterations))?
            }
            _ => subject.clone(),
        };
        let mut now = Measurement::of(&profile, subject.build.clone());
        let is_host = subject.backend.capabilities().platform == Platform::Host;
        if benchmark.case().is_none() && !is_host {
            now = now.with_size(benchmark.build.loaded.runnable.shipped()?.bytes);
        }
        if subject.workload.script().is_some() {
            let loaded = &benchmark.build.loaded;
            now = now.with_download(&size::of_artifact(
                loaded.backend,
                &loaded.artifact,
                &subject.workload,
            )?);
        }
        let plain_output =
            || anyhow::Ok(benchmark.load(Mode::Fixed, iterations)?.run()?.facts.output);
        // Natively, cases are counted together, and Valgrind hides some of the processor's features.
        if is_host {
            now.output = plain_output()?;
        }
        // On wasm a counted run's clocks and random bytes are fixed, which only a plain run shows.
        if records_output
            && now.output.as_ref().is_some_and(|output| output.bytes > 0)
            && plain_output()? != now.output
        {
            now.output = None;
        }
        let is_emptied = benchmark.case().is_some() && analysis::is_emptied(&profile, iterations);
        let facts = profile.facts.context("the counts have no facts")?;
        let mut caveats = subject.caveats.clone();
        caveats
            .extend(is_emptied.then(|| analysis::optimized_away().about(&subject.workload.name)));
        caveats.extend(
            facts.notes.into_iter().filter(|caveat| caveat.kind == CaveatKind::CountedWhole),
        );
        let (namespace, why_no_allocations) =
            (facts.build.namespace, facts.counting.why_no_allocations);
        Ok(Self { subject, now, namespace, why_no_allocations, why_no_native: None, caveats })
    }
}

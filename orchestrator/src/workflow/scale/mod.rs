//! Counts a workload at several sizes.

mod groups;

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use twinprof_analysis::analysis::{MIN_SIZES, Scaling};
use twinprof_measure::capture::backend::{Backend, Loaded};
use twinprof_measure::capture::cases::Mode;
use twinprof_measure::capture::count::count;
use twinprof_measure::capture::protocol::scaled_size;
use twinprof_measure::instrument::CountRequest;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{BackendName, Caveat, CaveatKind, Profile};
use twinprof_model::system::failure::{brief, run_failure};
use twinprof_model::system::step;

use crate::workflow::prepare::{CountAllocations, Prepared, prepare_on};

const FACTORS: [f64; 4] = [1.0, 2.0, 4.0, 8.0];

/// The runs so far, least first.
#[derive(Default)]
struct Runs {
    counted: Vec<(u64, Profile)>,
    left_out: Vec<(u64, String)>,
    caveats: Vec<Caveat>,
    has_timed_out: bool,
    largest_case: Option<String>,
}

pub fn scale(
    workload: Workload,
    backend: &'static dyn Backend,
    factors: &[f64],
) -> Result<Scaling> {
    backend.can_count()?;
    let prepared =
        prepare_on(&Source::working_tree(workload), backend, CountAllocations::WhereCheap)?;
    let mut runs = Runs::default();
    let (name, usual) = if prepared.workload.suite().is_some() {
        ensure!(factors.is_empty(), "a suite's parameters are its sizes; leave out --factors");
        runs.of_group(&prepared, backend.name())?
    } else {
        let factors = if factors.is_empty() { &FACTORS } else { factors };
        let program = prepared.benchmark(backend.name(), None, &[])?;
        (prepared.workload.name.clone(), runs.of_factors(&program.build.loaded, factors)?)
    };
    if let ([], [(size, why), ..]) = (&runs.counted[..], &runs.left_out[..]) {
        return Err(run_failure!("no size could be counted. At n={size}: {why}"));
    }
    let mut found = Scaling {
        workload: name,
        left_out: runs.left_out,
        largest_case: runs.largest_case,
        ..Scaling::new(&runs.counted, usual)
    };
    found.caveats.extend(runs.caveats);
    add_caveats(&mut found, &runs.counted[0].1);
    Ok(found)
}

/// One seed is enough to compare sizes.
fn work_once() -> CountRequest {
    CountRequest { once: true, ..CountRequest::all_work() }
}

impl Runs {
    /// Returns the usual size.
    fn of_factors(&mut self, loaded: &Loaded, factors: &[f64]) -> Result<u64> {
        let count_at = |factor: f64| {
            count(
                &loaded.changed(&|artifact| artifact.invocation.size_factor = factor)?.quiet(),
                work_once(),
            )
        };
        let mut factors = factors.to_vec();
        factors.sort_by(f64::total_cmp);
        // The first run that succeeds tells the usual size, and so what each factor comes to.
        let mut failures = Vec::new();
        let first = loop {
            let factor = factors[failures.len()];
            step(format_args!(
                "{} · counting at {factor}× its size",
                loaded.artifact.facts.workload
            ));
            let began = Instant::now();
            match count_at(factor) {
                Ok(first) => break first,
                Err(error)
                    if failures.len() + 1 == factors.len() || has_timed_out(loaded, began) =>
                {
                    return Err(error);
                }
                Err(error) => failures.push(brief(&error)),
            }
        };
        let usual = first.facts.as_ref().and_then(|facts| facts.counting.usual_size);
        let usual = usual.with_context(|| never_calls_size(loaded))?;

        let mut sizes =
            Vec::from_iter(factors.iter().map(|factor| (scaled_size(usual, *factor), *factor)));
        let failed = sizes.drain(..failures.len()).map(|(size, _)| size);
        self.left_out.extend(failed.zip(failures));
        sizes.dedup_by_key(|(size, _)| *size);
        if let (0, factor) = sizes[0] {
            bail!("{factor}× of size({usual}) is no input; raise that number, or --factors");
        }
        self.counted.push((sizes[0].0, first));
        for &(size, factor) in &sizes[1..] {
            self.add(loaded, size, || count_at(factor));
        }
        Ok(usual)
    }

    /// Returns the group's name, and its largest size.
    fn of_group(&mut self, prepared: &Prepared, backend: BackendName) -> Result<(String, u64)> {
        let names: Vec<&str> = prepared.case_names().into_iter().collect();
        let throughput = |name: &str| {
            let time =
                prepared.benchmark(backend, Some(name), &[]).ok()?.time(Mode::Pace).ok()??;
            Some(time.throughput?.1)
        };
        let groups::Group { name: group, members, left_out } =
            groups::choose(&names, prepared.workload.case(), throughput)?;
        let say_why =
            |(case, why)| CaveatKind::SizeLeftOut.says(format!("{case} was left out: {why}."));
        self.caveats.extend(left_out.into_iter().map(say_why));
        let iterations = prepared.workload.iterations().unwrap_or(1);
        for (size, name) in members {
            let case = prepared.benchmark(backend, Some(name), &[])?;
            self.add(&case.build.loaded, size, || {
                Ok(case.count(work_once(), Some(iterations))?.profile)
            });
            if self.counted.last().is_some_and(|last| last.0 == size) {
                self.largest_case = Some(name.to_owned());
            }
        }
        Ok((group, u64::MAX))
    }

    fn add(&mut self, loaded: &Loaded, size: u64, count: impl FnOnce() -> Result<Profile>) {
        if self.has_timed_out {
            return self.left_out.push((size, "a smaller one ran out of time".to_owned()));
        }
        step(format_args!("{} · counting at n={size}", loaded.artifact.facts.workload));
        let began = Instant::now();
        match count() {
            Ok(profile) => self.counted.push((size, profile)),
            Err(error) => {
                self.has_timed_out = has_timed_out(loaded, began);
                self.left_out.push((size, brief(&error)));
            }
        }
    }
}

fn has_timed_out(loaded: &Loaded, began: Instant) -> bool {
    began.elapsed() >= loaded.artifact.invocation.counting_timeout()
}

fn never_calls_size(Loaded { artifact, .. }: &Loaded) -> String {
    let remedy = if artifact.invocation.script.is_some() {
        "Take it from the helpers, as in `export default (pkg, { size }) => …`, and make the input \
         from it:\n  const rows = size(1000);"
    } else {
        "Make its input from this line, with the usual number:\n  let rows = twinprof_shim::size(1000);\n\
         An older copy of the shim needs `twinprof init --update-shim` first"
    };
    format!("{} never calls `size`, so it runs at only one size. {remedy}", artifact.facts.workload)
}

fn add_caveats(found: &mut Scaling, first: &Profile) {
    let Scaling { sizes, work, .. } = &*found;
    let left_out = found
        .left_out
        .iter()
        .map(|(size, why)| CaveatKind::SizeLeftOut.says(format!("n={size} was left out: {why}")));
    let too_few = (sizes.len() < MIN_SIZES).then(|| {
        let remedy = if found.largest_case.is_some() {
            "Give the group another parameter"
        } else if found.left_out.is_empty() {
            "Give three --factors that make different inputs"
        } else {
            "Smaller ones may run: --factors 0.25,0.5,1"
        };
        CaveatKind::FewSizes.says(format!("An exponent takes three sizes. {remedy}"))
    });
    let is_flat = work.total.fit.is_some_and(|fit| fit.exponent < 0.05);
    let unused = is_flat.then(|| {
        let message =
            "The work hardly grew. Is the input made from the size, and used outside `setup`?";
        CaveatKind::SizeHasNoEffect.says(message)
    });
    let unknown = first.facts.as_ref().and_then(|facts| facts.counting.why_no_allocations.as_ref());
    let unknown = unknown
        .map(|why| CaveatKind::NotCounted.says(format!("Allocated bytes are unknown: {why}.")));
    let no_library = work.functions.is_empty().then(|| {
        let message = "No function of the library ran. Call it, or name it with --ns.";
        CaveatKind::NamespaceMatchesNothing.says(message)
    });
    let notes =
        Vec::from_iter(left_out.chain(too_few).chain(unused).chain(unknown).chain(no_library));
    found.caveats.extend(notes);
}

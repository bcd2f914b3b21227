//! Measures one iteration of each case of a project's suites, on each back end.

use anyhow::{Context, Result};
use twinprof_analysis::analysis::{BenchTable, CaseRow, Costliest, not_counted};
use twinprof_measure::capture::backend::{Backend, Role};
use twinprof_measure::capture::benchmark::{COUNTED_TOGETHER, count_each};
use twinprof_measure::capture::cases::Mode;
use twinprof_measure::capture::record::record;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::instrument::CountRequest;
use twinprof_measure::project::recipe::Platform;
use twinprof_measure::project::source::Source;
use twinprof_model::profile::{Caveat, CaveatKind, Metric};
use twinprof_model::system::failure::{brief, run_failure};
use twinprof_model::system::status::Countdown;
use twinprof_model::system::{say, step};

use super::choice::{BackendChoice, Chosen};
use super::prepare::{CountAllocations, Pattern, Prepared, Suites, prepare};
use crate::workflow::choice::is_counter;
use crate::workflow::prepare::Share;

/// How long a case is sampled where there are no counts to name its costliest function.
const SAMPLED_NS: f64 = 150e6;

const MOSTLY_THE_CLOCK: &str = "its batches are too short for the clock, so their time is \
                                unknown. Give it larger batches, or go by its instructions";
const TOO_LONG: &str =
    "an iteration takes too long to count by default; `twinprof record native --exact` does";

pub struct Request<'a> {
    pub suites: Suites,
    pub pattern: Pattern<'a>,
    pub share: Share,
    pub backends: Vec<BackendChoice>,
    pub only_list: bool,
}

pub fn benches(request: Request) -> Result<BenchTable> {
    let mut caveats: Vec<Caveat> = request.suites.left_out.into_iter().collect();
    let chosen = Chosen::by_all(&request.backends, &request.suites.all[0])?;
    caveats.extend(chosen.caveats());
    let mut backends = chosen.backends;
    let mut allocations = CountAllocations::WhereCheap;
    if request.only_list {
        // A suite is written for the host, so if that is among them, its list is whole.
        backends = backends
            .into_iter()
            .min_by_key(|backend| backend.capabilities().platform != Platform::Host)
            .into_iter()
            .collect();
        allocations = CountAllocations::Nowhere;
    }
    let prepare = |workload| prepare(&Source::working_tree(workload), &backends, allocations);
    let suites: Vec<Prepared> =
        request.suites.all.into_iter().map(prepare).collect::<Result<_>>()?;
    caveats.extend(suites.iter().flat_map(Prepared::unlisted));

    let cases = suites
        .iter()
        .flat_map(|suite| suite.case_names().into_iter().map(move |name| (suite, name)));
    let cases: Vec<_> = cases.collect();
    let warn = || caveats.iter().for_each(|caveat| say(format_args!("! {caveat}")));
    if cases.is_empty() {
        warn();
        return Err(run_failure!("no suite has a case that can be listed"));
    }
    let mut chosen = request.pattern.choose(cases, |(_, name)| name).inspect_err(|_| warn())?;
    chosen.retain(|(suite, name)| request.share.has_case(suite.workload.bench_name(), name));
    if let Some(why) = request.share.why_empty().filter(|_| chosen.is_empty()) {
        caveats.push(CaveatKind::EmptyPartition.says(why));
    }
    let packages = chosen.iter().filter_map(|(suite, _)| suite.workload.cargo_target());
    let mut packages: Vec<String> =
        packages.map(|target| target.package.name.to_string()).collect();
    packages.dedup();
    let mut rows: Vec<_> = chosen
        .iter()
        .map(|(suite, name)| CaseRow::new(suite.workload.bench_name(), name))
        .collect();
    if request.only_list {
        return Ok(BenchTable::new(packages, Vec::new(), rows, caveats));
    }

    let mut counters = backends.clone();
    counters.retain(|backend| is_counter(*backend, &backends));
    counters.retain(|backend| {
        let why = backend.can_count().err();
        caveats.extend(
            why.as_ref()
                .map(|why| not_counted(&format!("The work on {}", backend.name()), &brief(why))),
        );
        why.is_none()
    });
    // The preferred counter chooses each case's iterations for the others.
    counters.sort_by_key(|backend| backend.capabilities().rank(Role::Counting));
    let (countdown, mut done) = (Countdown::new(), 0);
    for (cases, rows) in chosen.chunks(COUNTED_TOGETHER).zip(rows.chunks_mut(COUNTED_TOGETHER)) {
        for (&(suite, name), row) in cases.iter().zip(&mut *rows) {
            countdown.advance(done as f64, chosen.len() as f64);
            done += 1;
            step(format_args!("case {done} of {} · {name}", chosen.len()));
            time(suite, row);
        }
        count(cases, rows, &counters);
        for (&(suite, _), row) in cases
            .iter()
            .zip(rows)
            .filter(|(_, row)| row.instructions.or(row.native_instructions).is_none())
        {
            row.costliest = costliest_by_samples(suite, row);
        }
    }
    Ok(BenchTable::new(
        packages,
        backends.iter().map(|backend| backend.name()).collect(),
        rows,
        caveats,
    ))
}

fn time(suite: &Prepared, row: &mut CaseRow) {
    for &backend in suite.builds.keys() {
        let time = || {
            suite
                .benchmark(backend, Some(&row.name), &[])?
                .time(Mode::Time)?
                .context("it is no case")
        };
        let nanoseconds = match time() {
            Ok(time) => {
                row.throughput = row.throughput.take().or(time.throughput.clone());
                row.ran_on.insert(backend, time.nanoseconds());
                if time.is_mostly_the_clock() {
                    Err(MOSTLY_THE_CLOCK.to_owned())
                } else {
                    Ok(time.nanoseconds())
                }
            }
            Err(error) => Err(brief(&error)),
        };
        row.nanoseconds.insert(backend, nanoseconds.as_ref().ok().copied());
        row.errors.extend(nanoseconds.err().map(|why| (backend.to_string(), why)));
    }
}

fn count(cases: &[(&Prepared, &str)], rows: &mut [CaseRow], counters: &[&'static dyn Backend]) {
    let mut iterations: Vec<_> =
        cases.iter().map(|(suite, _)| suite.workload.iterations()).collect();
    for counter in counters {
        let capabilities = counter.capabilities();
        let key = if capabilities.platform == Platform::Host {
            "native_instructions"
        } else {
            "instructions"
        };
        step(format_args!("{} · counting", counter.name()));
        let mut benchmarks = Vec::new();
        for (index, (&(suite, name), row)) in cases.iter().zip(&mut *rows).enumerate() {
            match row.ran_on.get(&counter.name()) {
                // The warm-up is counted too.
                Some(time) if !capabilities.counts_by_default(2.0 * time) => {
                    _ = row.errors.insert(key.to_owned(), TOO_LONG.to_owned())
                }
                Some(_) => benchmarks.extend(
                    suite.benchmark(counter.name(), Some(name), &[]).map(|found| (index, found)),
                ),
                None => {}
            }
        }
        let wanted: Vec<_> =
            benchmarks.iter().map(|(index, benchmark)| (benchmark, iterations[*index])).collect();
        let request =
            CountRequest { instructions: true, allocations: true, ..CountRequest::default() };
        for ((index, _), counted) in benchmarks.iter().zip(count_each(&wanted, request)) {
            match counted {
                Ok(counted) => {
                    rows[*index].add_counts(&counted.profile, counted.iterations);
                    iterations[*index] = Some(counted.iterations);
                }
                Err(why) => {
                    _ = rows[*index].errors.insert(key.to_owned(), why.summary().to_owned())
                }
            }
        }
    }
}

fn costliest_by_samples(suite: &Prepared, row: &CaseRow) -> Option<Costliest> {
    let benchmark = row
        .ran_on
        .keys()
        .find_map(|backend| suite.benchmark(*backend, Some(&row.name), &[]).ok())?;
    let iterations = benchmark.time(Mode::Pace).ok()??.iterations_for(SAMPLED_NS);
    let loaded = benchmark.load(Mode::Fixed, iterations).ok()?.quiet();
    let settings = Settings { runs: Some(1), ..Settings::default() };
    Costliest::of(&record(&loaded, CountRequest::default(), &settings).ok()?, &Metric::CPU)
}

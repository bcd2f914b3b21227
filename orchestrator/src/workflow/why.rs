//! Samples and counts each benchmark, and gathers what those show is worth changing.

use anyhow::{Result, ensure};
use twinprof_analysis::analysis::{Advice, Finding, Observed, not_counted};
use twinprof_measure::capture::backend::Unsupported;
use twinprof_measure::capture::benchmark::{Benchmark, COUNTED_TOGETHER, count_each};
use twinprof_measure::capture::cases::Mode;
use twinprof_measure::capture::record::record;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::instrument::CountRequest;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::source_text::SourceReader;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{Caveat, CaveatKind, Metric, Profile};
use twinprof_model::system::failure::{brief, run_failure};
use twinprof_model::system::step;

use super::choice::{BackendChoice, Chosen, left_out};
use super::open::{Stored, sampled_build_of};
use super::prepare::{CountAllocations, Pattern, Prepared, prepare};

/// A case is sampled for this long, at a rate that makes a share of 2% some twenty samples.
const CASE_RUN_NS: f64 = 250e6;
const CASE_HZ: u32 = 3_999;
/// A program is run until it has had this long, within the limit that follows.
const PROGRAM_NS: f64 = 1e9;
/// A run that is shorter may well get no sample.
const LONG_ENOUGH_NS: f64 = 5e6;
/// Where counting is slow, a longer run would take many times as long to count as to record.
const SLOWLY_COUNTED_NS: f64 = 100e6;
const MOST_RUNS: u32 = 10;

const BEAR_ON_FINDINGS: [CaveatKind; 3] =
    [CaveatKind::PhysicalFunctions, CaveatKind::ProfileNotOfShippedBytes, CaveatKind::NoDebugInfo];

pub struct Request<'a> {
    pub workloads: Vec<Workload>,
    pub pattern: Pattern<'a>,
    pub backends: &'a [BackendChoice],
    /// Part of the name of the only functions that are of interest.
    pub function: Option<&'a str>,
}

pub fn why(request: &Request) -> Result<Advice> {
    let mut advice = Advice::default();
    let chosen = Chosen::by_all(request.backends, &request.workloads[0])?;
    advice.caveats = chosen.caveats();
    let backends = chosen.backends;
    let prepare = |workload: &Workload| {
        prepare(&Source::working_tree(workload.clone()), &backends, CountAllocations::Nowhere)
    };
    let prepared: Vec<Prepared> = request.workloads.iter().map(prepare).collect::<Result<_>>()?;
    advice.caveats.extend(prepared.iter().flat_map(Prepared::unlisted));

    let cases = prepared
        .iter()
        .flat_map(|suite| suite.case_names().into_iter().map(move |name| (suite, Some(name))));
    let mut jobs: Vec<_> = cases.collect();
    if prepared[0].workload.suite().is_none() {
        jobs.push((&prepared[0], None));
    } else if !jobs.is_empty() {
        jobs = request.pattern.choose(jobs, |(_, name)| name.unwrap_or_default())?;
    }
    for backend in backends {
        let mut benchmarks = Vec::new();
        for (suite, case) in &jobs {
            match suite.benchmark(backend.name(), *case, &[]) {
                Ok(benchmark) => benchmarks.push(benchmark),
                Err(why) => advice.caveats.push(left_out(backend.name(), &why)),
            }
        }
        for group in benchmarks.chunks(COUNTED_TOGETHER) {
            examine(group, &mut advice)?;
        }
    }
    advice.caveats = Caveat::merged(advice.caveats);
    if advice.coverage.is_empty() {
        let causes: String = advice.caveats.iter().map(|caveat| format!("\n! {caveat}")).collect();
        return Err(run_failure!("nothing could be run{causes}"));
    }
    if let Some(part) = request.function {
        advice.keep_only_in(part);
    }
    add_source(&mut advice.findings)?;
    Ok(advice)
}

/// Adds what benchmarks of one back end show. Cases are counted together, since that starts slowly.
fn examine(benchmarks: &[Benchmark], advice: &mut Advice) -> Result<()> {
    let backend = benchmarks[0].backend();
    let (capabilities, mut sampled) = (backend.capabilities(), Vec::new());
    for benchmark in benchmarks {
        let name = benchmark.case().map_or(&benchmark.facts().workload, |case| &case.name);
        step(format_args!("{name} · {} · sampling", backend.name()));
        match sample(benchmark) {
            Ok((timed, run_ns)) => sampled.push((
                benchmark,
                timed,
                capabilities.counts()
                    && (!capabilities.counts_slowly() || run_ns <= SLOWLY_COUNTED_NS),
            )),
            Err(error) if error.is::<Unsupported>() && !advice.coverage.is_empty() => {
                advice.caveats.push(left_out(backend.name(), &error.into()));
            }
            Err(error) if benchmark.case().is_none() => return Err(error),
            Err(error) => advice.caveats.push(
                CaveatKind::CaseLeftOut
                    .says(format!("It fails on {}: {}", backend.name(), brief(&error)))
                    .about(name),
            ),
        }
    }
    step(format_args!("{} · counting", backend.name()));
    let wanted: Vec<_> = sampled
        .iter()
        .filter(|(.., is_short)| *is_short)
        .map(|(benchmark, ..)| (*benchmark, None))
        .collect();
    let request = CountRequest {
        instructions: true,
        by_address: true,
        once: true,
        ..CountRequest::default()
    };
    let mut counts = count_each(&wanted, request).into_iter();
    for (benchmark, timed, is_short) in &sampled {
        let counted = match is_short.then(|| counts.next()).flatten() {
            Some(counted) => {
                counted.map(|counted| counted.profile).map_err(|why| why.summary().to_owned())
            }
            None if !capabilities.counts() => {
                Err("nothing is counted there; `--backend v8` counts the same code".to_owned())
            }
            None => {
                Err("a run of over 0.1 s is too long to count; give it a smaller input".to_owned())
            }
        };
        if let Err(why) = &counted {
            let what = format!(
                "The work on {}, which shows loops, calls and allocations,",
                backend.name()
            );
            advice.caveats.push(not_counted(&what, why));
        }
        let notes = timed
            .facts
            .iter()
            .flat_map(|facts| &facts.notes)
            .filter(|note| BEAR_ON_FINDINGS.contains(&note.kind));
        advice.caveats.extend(notes.cloned().map(|note| note.about(backend.name())));
        advice.add(&observe(
            benchmark.case().map(|case| &*case.name),
            timed,
            counted.as_ref().ok(),
        ));
    }
    Ok(())
}

/// Returns the samples, and how long a counted run would take without its counting.
fn sample(benchmark: &Benchmark) -> Result<(Profile, f64)> {
    let (loaded, run_ns, runs) = match benchmark.time(Mode::Pace)? {
        Some(time) => (
            benchmark.load(Mode::Fixed, time.iterations_for(CASE_RUN_NS))?,
            2.0 * time.nanoseconds(),
            1,
        ),
        None => {
            let loaded = benchmark.load(Mode::Fixed, 1)?;
            let run_ns = loaded.run()?.facts.time.cpu_ns as f64;
            (loaded, run_ns, ((PROGRAM_NS / run_ns).ceil() as u32).clamp(1, MOST_RUNS))
        }
    };
    let settings = Settings {
        runs: Some(runs),
        hz: (run_ns < PROGRAM_NS).then_some(CASE_HZ),
        ..Settings::default()
    };
    let timed = record(&loaded.quiet(), CountRequest::default(), &settings)?;
    let is_too_short = benchmark.case().is_none() && run_ns < LONG_ENOUGH_NS;
    ensure!(
        timed.sample_count(&Metric::CPU) > Some(0) || is_too_short,
        "the sampler gave no samples"
    );
    Ok((timed, run_ns))
}

/// Returns what stored captures show, with no further run.
pub fn of_stored(stored: &[Stored]) -> Advice {
    let mut advice = Advice::default();
    let profiles = stored.iter().map(|stored| &stored.profile);
    for profile in profiles.filter(|profile| profile.facts.is_some()) {
        let counted = profile.total(&Metric::INSTRUCTIONS).map(|_| profile);
        advice.add(&observe(profile.selection.phase.as_deref(), profile, counted));
    }
    advice
}

/// Returns the findings of the base that the other side no longer has.
pub fn removed(sides: &[Benchmark; 2]) -> Result<Vec<Finding>> {
    let [mut before, mut after] = <[Advice; 2]>::default();
    examine(&sides[..1], &mut before)?;
    if !before.findings.is_empty() {
        examine(&sides[1..], &mut after)?;
    }
    Ok(before.removed_in(&after))
}

/// Adds the machine code of the hot functions, for as long as the build that ran is kept.
fn observe<'a>(
    case: Option<&'a str>,
    timed: &'a Profile,
    counted: Option<&'a Profile>,
) -> Observed<'a> {
    let build = timed.facts.as_ref().filter(|_| counted.is_some()).and_then(sampled_build_of);
    let listings = build.and_then(|build| build.listings(Observed::hot_functions(timed)).ok());
    Observed { case, timed, counted, listings: listings.unwrap_or_default() }
}

fn add_source(findings: &mut [Finding]) -> Result<()> {
    let reader = SourceReader::of(&std::env::current_dir()?);
    for Finding { site, source, .. } in findings {
        let (text, _) = reader.read(&site.file, &[]);
        *source = text.and_then(|text| text.into_iter().nth(site.line.checked_sub(1)? as usize));
    }
    Ok(())
}

//! Measures one iteration of each case of a project's suites, on each back end.

use anyhow::Result;

use super::cases::{Pattern, Suites, brief, count_case, failed_groups};
use super::choice::BackendChoice;
use twinprof_analysis::analysis::{BenchTable, CaseRow, Costliest};
use twinprof_measure::capture::backend::{Backend, Loaded};
use twinprof_measure::capture::cases::{Case, CaseTime, Cases};
use twinprof_measure::capture::count::Counting;
use twinprof_measure::capture::record::record;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::project::source::Source;
use twinprof_model::profile::{BackendName, Caveat, Metric, Note};
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::status::Countdown;
use twinprof_model::system::{say, step};

/// How long a case is sampled where there are no counts to name its costliest function.
const SAMPLED_NS: f64 = 150e6;

pub struct Request<'a> {
    pub suites: Suites,
    pub pattern: Pattern<'a>,
    pub backends: Vec<BackendChoice>,
    pub only_list: bool,
}

/// One suite, on each back end or with why not.
struct BuiltSuite {
    source: Source,
    on: Vec<(BackendName, Result<Cases, String>)>,
}

pub fn benches(request: Request) -> Result<BenchTable> {
    let mut notes = Vec::from_iter(request.suites.left_out);
    let mut backends = Vec::new();
    for choice in request.backends {
        let chosen = choice.for_workload(&request.suites.all[0], &Settings::default())?;
        backends.extend(chosen.backends);
        notes.extend(chosen.notes);
    }
    backends.sort_by_key(|each| crate::backends::names().iter().position(|it| *it == each.name()));
    backends.dedup_by_key(|each| each.name());
    if request.only_list {
        backends.truncate(1);
    }

    // Nothing is measured while something builds.
    let sources = request.suites.all.into_iter().map(Source::working_tree);
    let suites: Vec<_> = sources.map(|it| BuiltSuite::new(it, &backends)).collect::<Result<_>>()?;
    notes.extend(suites.iter().flat_map(BuiltSuite::notes));
    let all = Vec::from_iter(suites.iter().flat_map(|it| it.cases().map(move |case| (it, case))));
    let warn = || notes.iter().for_each(|note| say(format_args!("! {}", note.message)));
    if all.is_empty() {
        warn();
        return Err(run_failure!("no suite has a case that can be listed"));
    }
    let chosen = request.pattern.choose(all, |(_, case)| &case.name).inspect_err(|_| warn())?;

    let (mut rows, countdown) = (Vec::new(), Countdown::new());
    for of_suite in chosen.chunk_by(|(a, _), (b, _)| std::ptr::eq(*a, *b)) {
        let suite = of_suite[0].0;
        let counter = if request.only_list { None } else { suite.counter() };
        for (_, case) in of_suite {
            let mut row = CaseRow::new(suite.source.workload.bench_name(), &case.name);
            if !request.only_list {
                countdown.advance(rows.len() as f64, chosen.len() as f64);
                step(format_args!("case {} of {} · {}", rows.len() + 1, chosen.len(), case.name));
                suite.measure(case, counter.as_ref(), &mut row);
            }
            rows.push(row);
        }
    }
    let packages = chosen.iter().filter_map(|(suite, _)| suite.source.workload.cargo_target());
    let mut packages = Vec::from_iter(packages.map(|target| target.package.name.to_string()));
    packages.dedup();
    let backends = backends.iter().map(|each| each.name()).filter(|_| !request.only_list).collect();
    Ok(BenchTable::new(packages, backends, rows, notes.into_iter().map(Caveat::Noted).collect()))
}

impl BuiltSuite {
    fn new(source: Source, backends: &[&'static dyn Backend]) -> Result<Self> {
        let (mut on, mut failed) = (Vec::new(), None);
        for &backend in backends {
            step(format_args!("{} · {} · building", source.workload.name, backend.name()));
            let recipe = backend.recipe(&source.workload)?;
            // Two engines take one module, and its errors need to be shown only once.
            let built = match &failed {
                Some((same, why)) if *same == recipe => Err(String::clone(why)),
                _ => Loaded::build(backend, &source).map_err(|error| brief(&error)),
            };
            failed = built.as_ref().err().map(|why| (recipe, why.clone()));
            let listed = built.and_then(|it| Cases::list(it).map_err(|error| brief(&error)));
            on.push((backend.name(), listed));
        }
        Ok(Self { source, on })
    }

    fn listings(&self) -> impl Iterator<Item = &Cases> {
        self.on.iter().flat_map(|(_, cases)| cases)
    }

    /// Those that any back end has, each once.
    fn cases(&self) -> impl Iterator<Item = &Case> {
        let mut seen = std::collections::BTreeSet::new();
        self.listings().flat_map(|cases| &cases.all).filter(move |case| seen.insert(&case.name))
    }

    /// What no row can say, since its cases are not known.
    fn notes(&self) -> Vec<Note> {
        let bench = self.source.workload.bench_name();
        let Some(first) = self.listings().next() else {
            let why = self.on.iter().find_map(|(_, cases)| cases.as_ref().err());
            let message = format!("{bench} was left out: {}", why.map_or("", String::as_str));
            return vec![Note::new("suite_left_out", message)];
        };
        let failures = failed_groups(first).into_iter();
        let mut notes = Vec::from_iter(failures.map(|message| Note::new("case_left_out", message)));
        if notes.is_empty() && self.cases().next().is_none() {
            let message =
                format!("{bench} defines no case. Has it `harness = false` in Cargo.toml?");
            notes.push(Note::new("suite_left_out", message));
        }
        notes
    }

    /// The first back end that counts, with its build for allocations.
    fn counter(&self) -> Option<(&Cases, Counting)> {
        let cases = self.listings().find(|cases| cases.loaded.backend.counts_instructions())?;
        let counting = Counting::new(&cases.loaded, &self.source, true, true);
        Some((cases, counting.unwrap_or(Counting { instructions: true, ..Counting::default() })))
    }

    fn measure(&self, case: &Case, counter: Option<&(&Cases, Counting)>, row: &mut CaseRow) {
        let mut timed = None;
        for (backend, cases) in &self.on {
            let time = cases
                .as_ref()
                .map_err(String::clone)
                .and_then(|cases| Ok((cases, cases.time(case).map_err(|error| brief(&error))?)));
            row.nanoseconds.insert(*backend, time.as_ref().ok().map(|(_, it)| it.nanoseconds()));
            match time {
                Ok((cases, time)) => {
                    row.throughput = row.throughput.take().or(time.throughput.clone());
                    timed.get_or_insert((cases, time));
                }
                Err(why) => _ = row.errors.insert(backend.to_string(), why),
            }
        }
        let has_run = |cases: &Cases| row.nanoseconds[&cases.loaded.backend.name()].is_some();
        if let Some((cases, counting)) = counter.filter(|(cases, _)| has_run(cases)) {
            let iterations = self.source.workload.spec.iterations.map(Into::into);
            match count_case(cases, counting, case, iterations) {
                Ok(counted) => row.add_counts(&counted.profile, counted.iterations),
                Err(error) => _ = row.errors.insert("instructions".to_owned(), brief(&error)),
            }
        }
        if let Some((cases, time)) = timed.filter(|_| row.instructions.is_none()) {
            row.costliest = costliest_by_samples(cases, case, &time).unwrap_or_default();
        }
    }
}

fn costliest_by_samples(cases: &Cases, case: &Case, time: &CaseTime) -> Result<Option<Costliest>> {
    let loaded = cases.fix(&cases.loaded, &[(case, time.iterations_for(SAMPLED_NS))])?.quiet();
    let settings = Settings { runs: Some(1), ..Settings::default() };
    Ok(Costliest::of(&record(&loaded, &Counting::default(), &settings)?, &Metric::CPU))
}

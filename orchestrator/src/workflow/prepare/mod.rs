//! The one way from a source and back ends to benchmarks, for every command.

mod joined;
mod pattern;
mod share;
mod suites;

use std::rc::Rc;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
pub use joined::Work;
pub use pattern::Pattern;
pub use share::{Partition, Share};
pub use suites::{Suites, find_suites};
use twinprof_measure::capture::backend::{Allocations, Backend, Loaded};
use twinprof_measure::capture::benchmark::{Benchmark, Build, Job};
use twinprof_measure::capture::cases::Cases;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::suite::Harness;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{BackendName, Caveat, CaveatKind, Recipe};
use twinprof_model::system::failure::{Failure, FailureKind, brief};
use twinprof_model::system::step;

use super::choice::is_counter;

/// One source on each back end.
pub struct Prepared {
    pub workload: Workload,
    /// Only a bench goes on without a back end that it does not build for.
    pub builds: IndexMap<BackendName, Result<Rc<Build>, Failure>>,
}

/// Where allocations are to be counted, which may take another build.
#[derive(Clone, Copy, PartialEq)]
pub enum CountAllocations {
    Nowhere,
    /// On the back end that counts wasm. If that fails, they are unknown.
    WhereCheap,
    Everywhere,
}

/// Builds and loads `source` on each back end, and lists a suite's cases. Nothing is measured
/// while something builds, so a command prepares all that it needs first.
pub fn prepare(
    source: &Source,
    backends: &[&'static dyn Backend],
    allocations: CountAllocations,
) -> Result<Prepared> {
    let workload = &source.workload;
    let mut builds = IndexMap::new();
    let mut failed_recipes = Vec::<(Recipe, Failure)>::new();
    for &backend in backends {
        step(format_args!("{} · {} · building {source}", workload.name, backend.name()));
        let recipe = backend.recipe(workload)?;
        // Two engines take one module, and its errors need to be shown only once.
        let loaded = match failed_recipes.iter().find(|(failed, _)| *failed == recipe) {
            Some((_, failure)) => Err(failure.clone()),
            None => Loaded::build(backend, source).map_err(Failure::from),
        };
        failed_recipes.extend(loaded.as_ref().err().map(|failure| (recipe, failure.clone())));
        let build = match loaded {
            Err(failure) if !workload.is_bench() => return Err(failure.into()),
            Err(failure) => Err(failure),
            Ok(mut loaded) => {
                loaded.allocations = match allocations {
                    CountAllocations::Everywhere => loaded.build_for_allocations(source)?,
                    CountAllocations::WhereCheap
                        if is_counter(backend, backends)
                            && !backend.capabilities().counts_slowly() =>
                    {
                        let built = loaded.build_for_allocations(source);
                        built.unwrap_or_else(|error| Allocations::Unknown(brief(&error)))
                    }
                    _ => Allocations::NotWanted,
                };
                let cases = workload.suite().map(|_| Cases::list(&loaded)).transpose();
                cases.map(|cases| Rc::new(Build { loaded, cases })).map_err(Failure::from)
            }
        };
        builds.insert(backend.name(), build);
    }
    Ok(Prepared { workload: workload.clone(), builds })
}

/// Prepares a source for a command that uses one back end, and fails if it does not build there.
pub fn prepare_on(
    source: &Source,
    backend: &'static dyn Backend,
    allocations: CountAllocations,
) -> Result<Prepared> {
    let prepared = prepare(source, &[backend], allocations)?;
    prepared.ensure_built()?;
    Ok(prepared)
}

impl Prepared {
    pub fn built(&self) -> impl Iterator<Item = &Rc<Build>> {
        self.builds.values().flatten()
    }

    /// Fails, as the first back end did, unless it was built for one.
    pub fn ensure_built(&self) -> Result<(), Failure> {
        let failure = self.builds.values().find_map(|build| build.as_ref().err());
        failure.filter(|_| self.built().next().is_none()).cloned().map_or(Ok(()), Err)
    }

    fn listings(&self) -> impl Iterator<Item = &Cases> {
        self.built().filter_map(|build| build.cases.as_ref())
    }

    /// Lists the cases that any back end has.
    pub fn case_names(&self) -> IndexSet<&str> {
        self.listings().flat_map(|cases| cases.all.keys()).map(String::as_str).collect()
    }

    /// Lists the functions of a suite that fail on every back end before their cases are known.
    pub fn failed_groups(&self) -> Vec<(&str, &Failure)> {
        let groups = self.listings().take(1).flat_map(|cases| &cases.failed_groups);
        let always = groups.filter(|(group, _)| {
            self.listings().all(|cases| cases.failed_groups.contains_key(*group))
        });
        always.map(|(group, failure)| (&**group, failure)).collect()
    }

    pub fn has_cases_in(&self, group: &str) -> bool {
        self.listings().flat_map(|cases| cases.all.values()).any(|case| case.group == group)
    }

    /// Says why a suite's cases are not all known.
    pub fn unlisted(&self) -> Vec<Caveat> {
        let bench = self.workload.bench_name();
        if let Err(failure) = self.ensure_built() {
            return vec![
                CaveatKind::SuiteLeftOut
                    .says(format!("{bench} was left out: {}", failure.summary())),
            ];
        }
        let groups = self.failed_groups().into_iter();
        let sentence = |(group, why): (&str, &Failure)| {
            format!("The cases of {group} are unknown, since it fails: {}", why.summary())
        };
        let mut caveats: Vec<_> =
            groups.map(|group| CaveatKind::CaseLeftOut.says(sentence(group))).collect();
        if caveats.is_empty() && self.workload.suite().is_some() && self.case_names().is_empty() {
            let message = format!("{bench} defines no case. {}", self.why_no_case());
            caveats.push(CaveatKind::SuiteLeftOut.says(message));
        }
        caveats
    }

    pub fn why_no_case(&self) -> &'static str {
        match self.workload.suite().is_some_and(|suite| suite.uses(Harness::Libtest)) {
            true => "If its #[bench] functions are behind a feature, give --features.",
            false => "Has it `harness = false` in Cargo.toml?",
        }
    }

    /// Returns a program, or the case of this name. A case that only another build could list, since its
    /// group fails in this one, is looked for in `others`.
    pub fn benchmark(
        &self,
        backend: BackendName,
        case: Option<&str>,
        others: &[&Self],
    ) -> Result<Benchmark, Failure> {
        let build = self.builds[&backend].clone()?;
        let Some((cases, name)) = build.cases.as_ref().zip(case) else {
            return Ok(Benchmark { build, job: Job::Program });
        };
        let listings = [self].into_iter().chain(others.iter().copied()).flat_map(Self::listings);
        let own =
            listings.filter_map(|listing| listing.all.get(name)).find_map(|case| cases.own(case));
        let missing =
            || Failure::new(FailureKind::BadInput, "this build of the suite does not define it");
        Ok(Benchmark { job: Job::Case(own.ok_or_else(missing)?), build })
    }
}

//! The two sides of `ab`, prepared, and what is known of them before they run.

use std::path::Path;

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use twinprof_analysis::analysis::{Outcome, Trial, between_builds, different_toolchain};
use twinprof_measure::capture::benchmark::Benchmark;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::project::artifact::Artifact;
use twinprof_measure::project::budget_file::BudgetFile;
use twinprof_measure::project::library::SHIM_CRATE;
use twinprof_measure::project::path_from;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{BackendName, BuildFacts, Caveat, CaveatKind, CrateRoot};
use twinprof_model::system::failure::{Failure, FailureKind};
use twinprof_model::system::folders;

use super::Row;
use super::comparison::{Common, Comparison};
use crate::workflow::choice::{BackendChoice, Chosen, is_counter};
use crate::workflow::prepare::{CountAllocations, Pattern, Prepared, Share, Work, prepare};
use crate::workflow::timing::CASE_RUN_NS;

pub struct Sides<'a> {
    sources: &'a [Source; 2],
    prepared: [Prepared; 2],
    chosen: Chosen,
    /// Why some back ends are not among them.
    left_out: Vec<Caveat>,
    /// For each back end on which both sides were built.
    common: IndexMap<BackendName, Common>,
}

pub fn names(sources: &[Source; 2]) -> [String; 2] {
    let is_varied = sources.iter().any(|source| source.workload.is_varied());
    sources.each_ref().map(|source| {
        let workload = &source.workload;
        // The working tree's revision says nothing of a module that was built elsewhere.
        let revision = source
            .revision()
            .filter(|_| workload.cargo_target().is_some() || !source.is_working_tree());
        let unknown = if is_varied { "yours" } else { "unknown" };
        let name = revision
            .map_or(workload.package_name().unwrap_or(unknown.to_owned()), |revision| {
                revision.to_string()
            });
        if workload.is_varied() {
            format!("{name} with {}", workload.build.variation)
        } else {
            name
        }
    })
}

impl<'a> Sides<'a> {
    pub fn prepare(
        sources: &'a [Source; 2],
        backends: BackendChoice,
        has_same_files: bool,
    ) -> Result<Self> {
        let mut chosen = backends.for_workload(&sources[1].workload, &Settings::default())?;
        let left_out = chosen.caveats();
        // `all` means all that this machine has. `browsers` names three, and no gate passes without one.
        chosen.left_out.retain(|_| backends == BackendChoice::Browsers);
        let prepare = |source: &Source| {
            prepare(source, &chosen.backends, CountAllocations::WhereCheap)
                .with_context(|| format!("on the side of {source}"))
        };
        let prepared = [prepare(&sources[0])?, prepare(&sources[1])?];
        let mut common = IndexMap::new();
        for backend in &chosen.backends {
            let [base, other] = prepared.each_ref().map(|side| &side.builds[&backend.name()]);
            match (base, other) {
                (Ok(base), Ok(other)) => {
                    let [base, other] = [&base.loaded, &other.loaded];
                    let known = Common {
                        names: sources.each_ref().map(Source::to_string),
                        shipped: [base.runnable.shipped()?, other.runnable.shipped()?],
                        has_same_inputs: has_same_files
                            && given_to(&base.artifact) == given_to(&other.artifact),
                        is_counter: is_counter(*backend, &chosen.backends),
                        given_iterations: sources[1].workload.iterations(),
                    };
                    common.insert(backend.name(), known);
                }
                (Ok(_), Err(broken)) => {
                    return Err(broken
                        .within(format_args!("on the side of {}", sources[1]))
                        .into());
                }
                (Err(_), _) => {}
            }
        }
        Ok(Self { sources, prepared, chosen, left_out, common })
    }

    /// Pairs up one benchmark of each side, on each back end.
    fn row(
        &self,
        case: Option<&str>,
        benchmark: impl Fn(&Prepared, BackendName) -> Result<Benchmark, Failure>,
    ) -> Row {
        let compare = |backend: BackendName| {
            let side = |side: usize| {
                let on_side = |why: Failure| {
                    why.within(format_args!("on the side of {}", self.sources[side]))
                };
                benchmark(&self.prepared[side], backend).map_err(on_side)
            };
            Ok(Comparison::new([side(0)?, side(1)?], self.common[&backend].clone()))
        };
        let backends =
            self.chosen.backends.iter().map(|backend| {
                (backend.name(), compare(backend.name()).map_err(Outcome::NotMeasured))
            });
        let missing = self
            .chosen
            .left_out
            .iter()
            .map(|(name, why)| (*name, Err(Outcome::NotMeasured(why.clone()))));
        Row {
            bench: self.sources[1].workload.bench_name().to_owned(),
            case: case.map(str::to_owned),
            backends: backends.chain(missing).collect(),
        }
    }

    fn row_of_case(&self, case: &str) -> Row {
        self.row(Some(case), |side, backend| {
            side.benchmark(backend, Some(case), &self.prepared.each_ref())
        })
    }

    fn case_names(&self) -> IndexSet<&str> {
        self.prepared.iter().rev().flat_map(Prepared::case_names).collect()
    }

    /// Stands for what could not be listed or run, so that no gate passes without it.
    fn gap(&self, name: Option<&str>, why: &Failure) -> Row {
        self.row(name, |_, _| Err(why.clone()))
    }

    /// Makes the whole workload one benchmark. Cases that it must leave out make a second one.
    pub fn rows_as_one(&self, caveats: &mut Vec<Caveat>) -> Result<Vec<Row>> {
        let [base, other] = &self.prepared;
        let on_base = || format!("on the side of {}", self.sources[0]);
        base.ensure_built().with_context(on_base)?;
        let mut chosen = Vec::new();
        if other.workload.suite().is_some() {
            let pattern = Pattern::new(None, other.workload.case());
            chosen = pattern.choose(self.case_names().into_iter().collect(), |name| name)?;
        }
        if let ([only], Some(_)) = (&chosen[..], other.workload.case()) {
            return Ok(vec![self.row_of_case(only)]);
        }
        let mut work = Work::choose(base, CASE_RUN_NS).with_context(on_base)?;
        let on_both = |name: &str| {
            self.common.keys().all(|backend| other.benchmark(*backend, Some(name), &[base]).is_ok())
        };
        work.retain(on_both);
        caveats.extend_from_slice(work.caveats());
        let mut rows = vec![self.row(None, |side, backend| work.benchmark(side, backend, &[base]))];

        let measured: IndexSet<&str> = work.case_names().collect();
        chosen.retain(|name| !measured.contains(name));
        chosen.extend(base.failed_groups().into_iter().map(|(group, _)| group));
        if !chosen.is_empty() {
            let why = format!(
                "these cases do not run on both sides and every back end: {}",
                chosen.join(", ")
            );
            let (backend, _) = rows[0].backends[0];
            let outcome = Outcome::NotMeasured(Failure::new(FailureKind::Run, why));
            rows.push(Row {
                bench: rows[0].bench.clone(),
                case: None,
                backends: vec![(backend, Err(outcome))],
            });
        }
        Ok(rows)
    }

    /// Whether `budget tighten` would compare one of its benchmarks with this very build.
    pub fn has_budget(&self, trial: &Trial) -> bool {
        let (source, built) = (&self.sources[1], self.prepared[1].built().next());
        let Some((file, build)) = BudgetFile::open(&source.workload.project_folder).ok().zip(built)
        else {
            return false;
        };
        let is_budgeted = |workload: &Workload| {
            file.get(&workload.name).is_some_and(|budget| {
                build
                    .loaded
                    .artifact
                    .facts
                    .rustc
                    .as_ref()
                    .is_none_or(|rustc| *rustc == budget.rustc)
                    && (workload.suite().is_some() || budget.flags == workload.work_flags())
            })
        };
        let mut cases = trial.benchmarks.iter().filter_map(|benchmark| benchmark.case.as_ref());
        source.is_working_tree()
            && source.workload.package_name().is_none()
            && !source.workload.is_varied()
            && (is_budgeted(&source.workload)
                || cases.any(|case| is_budgeted(&source.workload.with_case(case, None))))
    }

    /// Says how the two differ, other than in the library's source.
    pub fn caveats(&self) -> Vec<Caveat> {
        let mut caveats = self.left_out.clone();
        // Two working trees differ only in the settings that the user asked for.
        if self.sources.iter().all(Source::is_working_tree) {
            return caveats;
        }
        caveats.extend(
            self.sources.iter().filter_map(Source::borrowing).chain(self.edited_workload()),
        );
        for backend in self.common.keys() {
            let builds = self.prepared.iter().flat_map(|side| &side.builds[backend]);
            let [base, other] =
                builds.map(|build| &build.loaded.artifact.facts).collect::<Vec<_>>()[..]
            else {
                continue;
            };
            let toolchain = different_toolchain([base.rustc.clone(), other.rustc.clone()]);
            caveats.extend(
                [
                    shared_source(base, other, &self.sources[0]),
                    toolchain,
                    between_builds(base, other),
                ]
                .into_iter()
                .flatten(),
            );
        }
        caveats
    }

    fn edited_workload(&self) -> Option<Caveat> {
        let [base, other] = self.sources.each_ref().map(|source| &source.workload);
        let shown = path_from(&other.cargo_target()?.workspace_root, &other.own_source()?);
        (base.source_digest() != other.source_digest()).then(|| {
            let statement = format!(
                "The workload itself differs between the sides ({}), so a change may not be the library's.",
                shown.display()
            );
            CaveatKind::DifferentWorkload.says(statement).with_remedy("Commit that edit by itself, and compare from there.")
        })
    }
}

/// Makes each case that matches a benchmark, and each part of a suite whose cases are unknown a gap.
pub fn rows_by_case(suites: &[Sides], pattern: Pattern, share: &Share) -> Result<Vec<Row>> {
    let cases = suites
        .iter()
        .flat_map(|suite| suite.case_names().into_iter().map(move |name| (suite, name)));
    let cases: Vec<_> = cases.collect();
    let has_cases = !cases.is_empty();
    let mut chosen = if has_cases { pattern.choose(cases, |(_, name)| name)? } else { cases };
    let is_in = |share: &Share, (suite, name): &(&Sides, &str)| {
        share.has_case(suite.sources[1].workload.bench_name(), name)
    };
    let whole = Share { partition: None, ..share.clone() };
    anyhow::ensure!(
        !has_cases || chosen.iter().any(|case| is_in(&whole, case)),
        "none of these cases has a budget; `twinprof budget set --benches` gives each one"
    );
    chosen.retain(|case| is_in(share, case));
    let mut rows = Vec::new();
    for suite in suites {
        let own = chosen.iter().filter(|(of, _)| std::ptr::eq(*of, suite));
        rows.extend(own.map(|(_, name)| suite.row_of_case(name)));
        let [base, other] = &suite.prepared;
        if let Some(why) = base.ensure_built().err().filter(|_| other.ensure_built().is_err()) {
            rows.push(suite.gap(None, &why));
        }
        // A group that fails on one side has rows for the cases that the other side lists.
        let unlisted =
            other.failed_groups().into_iter().filter(|(group, _)| !base.has_cases_in(group));
        rows.extend(unlisted.map(|(group, why)| suite.gap(Some(group), why)));
    }
    anyhow::ensure!(
        has_cases || !rows.is_empty(),
        "no suite defines a case. {}",
        suites[0].prepared[1].why_no_case()
    );
    Ok(rows)
}

/// Returns what a run is given, with the paths into its checkout made alike.
fn given_to(Artifact { invocation, workspace_root, .. }: &Artifact) -> impl PartialEq {
    let root = workspace_root.as_ref().and_then(|root| root.to_str()).unwrap_or_default();
    let variables = invocation.guest_environment().into_iter();
    let variables =
        variables.map(|(name, value)| (name, value.strip_prefix(root).unwrap_or(value)));
    (variables.collect::<Vec<_>>(), &invocation.arguments)
}

/// Names the compiled source that is outside the repository, or that git ignores.
fn shared_source(base: &BuildFacts, other: &BuildFacts, revision: &Source) -> Option<Caveat> {
    let file = |root: &CrateRoot| std::fs::canonicalize(&root.file).ok();
    let not_edited = [folders::cargo_home(), folders::cache().ok()];
    let not_edited = not_edited.map(|folder| folder?.canonicalize().ok());
    let is_shared = |root: &&CrateRoot| {
        root.name != SHIM_CRATE
            && file(root).is_some_and(|path| {
                !not_edited.iter().flatten().any(|folder| path.starts_with(folder))
            })
            && base.crates.iter().any(|theirs| file(theirs) == file(root))
    };
    let mut shared: Vec<String> =
        other.crates.iter().filter(is_shared).map(|root| root.name.clone()).collect();
    for ignored in revision.borrowed_source() {
        let copy = revision.counterpart_of(&ignored);
        let within = |root: &CrateRoot| copy.strip_prefix(Path::new(&root.file).parent()?).ok();
        shared.extend(base.crates.iter().find_map(within).map(|name| name.display().to_string()));
    }
    (!shared.is_empty()).then(|| {
        let statement = format!(
            "Both sides build {} from the same files, which this repository's revisions do not hold, so no \
             edit there is compared.",
            shared.join(", ")
        );
        let remedy = "Commit them, or run this in their own repository, with a relative path to it.";
        CaveatKind::SharedLibrary.says(statement).with_remedy(remedy)
    })
}

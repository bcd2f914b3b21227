//! Builds and counts a budget's workload. The cases of one suite share a build.

use anyhow::{Context, Result, ensure};

use super::rebuild::BudgetedWorkload;
use crate::workflow::cases::{CountedCase, count_case, failed_groups};
use twinprof_analysis::analysis::Measurement;
use twinprof_measure::capture::backend::Loaded;
use twinprof_measure::capture::cases::Cases;
use twinprof_measure::capture::count::{Counting, count};
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_model::profile::{BackendName, Profile, Recipe};
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::{say, step};

#[derive(Default)]
pub struct Meter {
    latest_suite: Option<(SuiteKey, Result<SuiteBuild, String>)>,
}

type SuiteBuild = (Cases, Counting);
type SuiteKey = (BackendName, Recipe, WorkloadSpec);

pub struct Measured {
    pub now: Measurement,
    pub namespace: Vec<String>,
    pub why_no_allocations: Option<String>,
}

impl Meter {
    pub fn measure(&mut self, subject: &BudgetedWorkload) -> Result<Measured> {
        let (workload, build) = (&subject.workload, subject.build.clone());
        if workload.suite().is_none() {
            let (loaded, counting) = build_for_counts(subject)?;
            let profile = count(&loaded, &counting, &Settings::default())?;
            let size = loaded.runnable.shipped()?.bytes;
            return Measured::new(Measurement::of(&profile, build).with_size(size), profile);
        }
        step(format_args!("{} · {} · counting", workload.name, subject.backend.name()));
        let profile = self.count(subject)?.profile;
        Measured::new(Measurement::of(&profile, build), profile)
    }

    /// One case, for as many iterations as its workload says, or else as suit it.
    pub fn count(&mut self, subject: &BudgetedWorkload) -> Result<CountedCase> {
        let ((cases, counting), spec) = (self.suite(subject)?, &subject.workload.spec);
        let name = spec.case.as_deref().context(
            "a suite has a budget for each case; remove this one, and run `twinprof budget set --benches`",
        )?;
        // A case that is gone must not be taken for another whose name holds its own.
        let case = cases.all.iter().find(|case| case.name == name).with_context(|| {
            let gone = "the suite has no such case; if it is gone, remove its budget".to_owned();
            [vec![gone], failed_groups(cases)].concat().join("\n")
        })?;
        count_case(cases, counting, case, spec.iterations.map(Into::into))
    }

    pub fn case_names(&mut self, subject: &BudgetedWorkload) -> Result<Vec<String>> {
        let (cases, _) = self.suite(subject)?;
        failed_groups(cases).iter().for_each(|why| say(format_args!("! {why}")));
        ensure!(!cases.all.is_empty(), "it has no case that can be listed");
        Ok(cases.all.iter().map(|case| case.name.clone()).collect())
    }

    fn suite(&mut self, subject: &BudgetedWorkload) -> Result<&SuiteBuild> {
        let (workload, backend) = (&subject.workload, subject.backend);
        let spec = WorkloadSpec { case: None, iterations: None, ..workload.spec.clone() };
        let key = (backend.name(), backend.recipe(workload)?, spec);
        self.latest_suite.take_if(|(latest, _)| *latest != key);
        let (_, built) = self.latest_suite.get_or_insert_with(|| {
            let built = build_for_counts(subject);
            let listed = built.and_then(|(loaded, counting)| Ok((Cases::list(loaded)?, counting)));
            (key, listed.map_err(|error| format!("{error:#}")))
        });
        built.as_ref().map_err(|why| run_failure!("{why}"))
    }
}

impl Measured {
    fn new(now: Measurement, profile: Profile) -> Result<Self> {
        let facts = profile.facts.context("the counts have no facts")?;
        let (namespace, why_no_allocations) =
            (facts.build.namespace, facts.counting.why_no_allocations);
        Ok(Self { now, namespace, why_no_allocations })
    }
}

fn build_for_counts(subject: &BudgetedWorkload) -> Result<(Loaded, Counting)> {
    let source = Source::working_tree(subject.workload.clone());
    let loaded = Loaded::build(subject.backend, &source)?;
    let counting = Counting::new(&loaded, &source, true, true)?;
    Ok((loaded, counting))
}

//! Finds the commits at which an exact metric stepped, and the functions that moved there.

mod meter;

use anyhow::{Context, Result, ensure};

use meter::Meter;
use twinprof_analysis::analysis::{
    self, Bisection, FunctionChanges, Pair, Probe, Step, View, search,
};
use twinprof_measure::capture::backend::Backend;
use twinprof_measure::project::git::{self, Repository};
use twinprof_measure::project::history::Commit;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{Caveat, Facts, Metric, Note};
use twinprof_model::system::failure::run_failure;

pub struct Request<'a> {
    pub workload: &'a Workload,
    pub backend: &'static dyn Backend,
    pub metric: Metric,
    /// A fraction.
    pub threshold: f64,
    /// The older and the newer revision.
    pub ends: [&'a str; 2],
}

pub fn bisect(request: &Request) -> Result<Bisection> {
    let Request { workload, backend, metric, ends: [good, bad], .. } = request;
    ensure!(
        backend.counts_instructions()
            || *metric == Metric::SIZE
            || meter::is_of_allocations(metric),
        "{} has no exact {}; use --backend wasm, or --metric alloc_objects or size",
        backend.name(),
        metric.name
    );
    let repository = Repository::around(workload.folder())?;
    let commits = repository.line_of_commits(good, bad)?;
    let (mut meter, last) = (Meter::new(request, &repository)?, commits.len() - 1);
    // If the newest fails, the fault is more likely the workload's than the commit's.
    meter.measure(&commits[last]).with_context(|| format!("{bad} cannot be measured"))?;

    let mut line = Line { commits: &commits, meter: &mut meter, request };
    let (first, mut steps) = line.steps(&repository)?;
    if first == last {
        let why = &line.meter.skipped[&commits[0].id];
        return Err(run_failure!(
            "no commit that was tried before {bad} can be measured; {good}: {why}"
        ));
    }
    let changes = line.compare([first, last])?;
    let mut caveats = changes.caveats;
    if first > 0 {
        let message = format!(
            "{good} cannot be measured, so nothing is known of the {first} commits before {:.7}.",
            commits[first].id
        );
        caveats.push(Caveat::Noted(Note::new("start_skipped", message)));
    }
    let is_dirty =
        |it: &twinprof_model::profile::Revision| it.dirty && it.commit == commits[last].id;
    if git::revision(&repository.root).as_ref().is_some_and(is_dirty) {
        let message = "Uncommitted changes to the library were not measured; `twinprof ab` compares those with HEAD.";
        caveats.push(Caveat::Noted(Note::new("uncommitted_changes", message)));
    }
    let [oldest, newest] = [first, last].map(|index| meter.facts(&commits[index]));
    caveats.extend(oldest.notes.iter().cloned().map(Caveat::Noted));
    for step in &mut steps {
        for change in step.functions.iter_mut().map(|it| &mut it.1).chain([&mut step.total]) {
            *change = meter.for_one_iteration(*change);
        }
    }
    Ok(Bisection {
        workload: newest.build.workload.clone(),
        backend: backend.name(),
        metric: metric.clone(),
        namespace: newest.build.namespace.clone(),
        threshold: request.threshold,
        ends: [first, last].map(|index| commits[index].id.clone()),
        total: meter.for_one_iteration(changes.total.context("the metric is not exact")?),
        commits: last - first,
        builds: meter.builds,
        steps,
        skipped: meter.skipped.clone().into_iter().collect(),
        caveats,
    })
}

/// Commits of which each is a parent of the next.
struct Line<'a, 'm> {
    commits: &'a [Commit],
    meter: &'a mut Meter<'m>,
    request: &'a Request<'a>,
}

impl Line<'_, '_> {
    /// With the oldest commit that could be measured. The newest has been.
    fn steps(&mut self, repository: &Repository) -> Result<(usize, Vec<Step>)> {
        let (first, ranges) = search(self, self.commits.len() - 1)?;
        let mut steps = Vec::new();
        for range in ranges {
            let step = self.step(range)?;
            match self.steps_in_branch(&step, &self.commits[range[1]], repository)? {
                Some(own) => steps.extend(own),
                None => steps.push(step),
            }
        }
        Ok((first, steps))
    }

    /// `None` unless the step is at a merge, and the steps on its branch add up to it.
    fn steps_in_branch(
        &mut self,
        step: &Step,
        merge: &Commit,
        repository: &Repository,
    ) -> Result<Option<Vec<Step>>> {
        let tip = merge.parents.iter().find(|parent| **parent != step.previous);
        let branch = tip.filter(|_| step.candidates.len() == 1).and_then(|tip| {
            let start = repository.common_ancestor(&step.previous, tip)?;
            repository.line_of_commits(&start, tip).ok()
        });
        let Some(commits) = branch else { return Ok(None) };
        let mut branch = Line { commits: &commits, meter: self.meter, request: self.request };
        if !branch.measure(commits.len() - 1)? {
            return Ok(None);
        }
        let (_, mut steps) = branch.steps(repository)?;
        for step in &mut steps {
            step.merged_by = Some(merge.id.clone());
        }
        let explained: f64 = steps.iter().map(|step| step.total.difference()).sum();
        let rest = (step.total.difference() - explained).abs();
        Ok((rest <= self.request.threshold * step.total.before as f64).then_some(steps))
    }

    fn step(&self, range @ [low, high]: [usize; 2]) -> Result<Step> {
        let FunctionChanges { total, changed, .. } = self.compare(range)?;
        let [before, after] = range.map(|index| self.meter.facts(&self.commits[index]));
        let settings = |facts: &Facts| {
            let recipe = facts.build.recipe.clone().unwrap_or_default();
            (facts.build.rustc.clone(), recipe.profile_settings, recipe.rustflags)
        };
        Ok(Step {
            previous: self.commits[low].id.clone(),
            candidates: self.commits[low + 1..=high].iter().map(|it| it.id.clone()).collect(),
            subject: self.commits[high].subject.clone(),
            merged_by: None,
            total: total.context("the metric is not exact")?,
            functions: changed,
            output_changed: before.counting.output != after.counting.output,
            workload_edited: before.sources != after.sources,
            build_changed: settings(before) != settings(after),
        })
    }

    fn compare(&self, commits: [usize; 2]) -> Result<FunctionChanges> {
        let [before, after] = commits.map(|index| self.meter.profile(&self.commits[index]));
        let view = View { metric: Some(self.request.metric.name.to_string()), ..View::default() };
        FunctionChanges::of(analysis::diff(&[Pair { before, after }], &view)?)
            .context("the two have nothing to compare")
    }
}

impl Probe for Line<'_, '_> {
    fn measure(&mut self, commit: usize) -> Result<bool> {
        Ok(self.meter.measure_or_skip(&self.commits[commit]))
    }

    fn differ(&mut self, commits: [usize; 2]) -> Result<bool> {
        let total = self.compare(commits)?.total.context("the metric is not exact")?;
        let is_large = total.difference().abs() > self.request.threshold * total.before as f64;
        Ok(is_large && total.verdict.is_change())
    }
}

#[cfg(test)]
mod tests;

//! Finds the commits at which an exact metric stepped, and the functions that moved there.

mod counter;
mod search;

use anyhow::{Context, Result};
use counter::CommitCounter;
use search::{Probe, search};
use twinprof_analysis::analysis::{Bisection, FunctionChanges, Step, WORK};
use twinprof_measure::capture::backend::Backend;
use twinprof_measure::project::git::{self, Repository};
use twinprof_measure::project::history::Commit;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{CaveatKind, Facts, Metric, Revision};
use twinprof_model::system::failure::run_failure;

pub struct Request<'a> {
    pub workload: &'a Workload,
    pub backend: &'static dyn Backend,
    /// Without one, instructions are followed, and any other work that differs between the ends.
    pub metric: Option<Metric>,
    /// A fraction.
    pub threshold: f64,
    /// The older and the newer revision.
    pub ends: [&'a str; 2],
}

impl Request<'_> {
    fn main_metric(&self) -> Metric {
        self.metric.clone().unwrap_or(Metric::INSTRUCTIONS)
    }
}

pub fn bisect(request: &Request) -> Result<Bisection> {
    let Request { workload, backend, ends: [good, bad], .. } = request;
    let metric = &request.main_metric();
    if *metric != Metric::SIZE && !counter::is_of_allocations(metric) {
        backend.can_count()?;
    }
    let repository = Repository::around(workload.folder())?;
    let commits = repository.line_of_commits(good, bad)?;
    let (mut counter, last) = (CommitCounter::new(request, &repository)?, commits.len() - 1);
    // If the newest fails, the fault is more likely the workload's than the commit's.
    counter.measure(&commits[last]).with_context(|| format!("{bad} cannot be measured"))?;

    let mut line =
        Line { commits: &commits, counter: &mut counter, request, metric: metric.clone() };
    let (first, mut steps) = line.steps(&repository)?;
    if first == last {
        let why = &line.counter.skipped[&commits[0].id];
        return Err(run_failure!(
            "no commit that was tried before {bad} can be measured; {good}: {why}"
        ));
    }
    let changes = line.compare([first, last])?;
    let instructions = changes.total.map_or(0, |total| total.before);
    for other in WORK.into_iter().filter(|other| request.metric.is_none() && other != metric) {
        line.metric = other;
        let total = line.compare([first, last]).ok().and_then(|changes| changes.total);
        if total.is_some_and(|total| total.is_material(&line.metric, instructions)) {
            let (_, found) = line.steps(&repository)?;
            // Fewer instructions must not hide the copies that took their place.
            let outcome = |step: &Step| (step.commit().to_owned(), step.total.verdict);
            let is_new = |step: &Step| steps.iter().all(|known| outcome(known) != outcome(step));
            let found: Vec<_> = found.into_iter().filter(is_new).collect();
            steps.extend(found);
        }
    }
    let place = |id: &str| commits.iter().position(|commit| commit.id == id);
    steps.sort_by_key(|step| place(step.merged_by.as_deref().unwrap_or(step.commit())));
    let mut caveats = changes.caveats;
    if first > 0 {
        let message = format!(
            "{good} cannot be measured, so nothing is known of the {first} commits before {:.7}.",
            commits[first].id
        );
        caveats.push(CaveatKind::StartSkipped.says(message));
    }
    let is_dirty = |tree: &Revision| tree.dirty && tree.commit == commits[last].id;
    if git::revision(&repository.root).as_ref().is_some_and(is_dirty) {
        let message = "Uncommitted changes to the library were not measured; `twinprof ab` compares those with HEAD.";
        caveats.push(CaveatKind::UncommittedChanges.says(message));
    }
    let [oldest, newest] = [first, last].map(|index| counter.facts(&commits[index]));
    caveats.extend(oldest.notes.iter().cloned());
    for step in &mut steps {
        for change in step.functions.iter_mut().map(|(_, change)| change).chain([&mut step.total]) {
            *change = counter.for_one_iteration(*change);
        }
    }
    Ok(Bisection {
        workload: newest.build.workload.clone(),
        backend: backend.name(),
        metric: metric.clone(),
        namespace: newest.build.namespace.clone(),
        threshold: request.threshold,
        ends: [first, last].map(|index| commits[index].id.clone()),
        total: counter.for_one_iteration(changes.total.context("the metric is not exact")?),
        commits: last - first,
        builds: counter.builds,
        steps,
        skipped: counter.skipped.clone().into_iter().collect(),
        caveats,
    })
}

/// Commits of which each is a parent of the next.
struct Line<'a, 'm> {
    commits: &'a [Commit],
    counter: &'a mut CommitCounter<'m>,
    request: &'a Request<'a>,
    metric: Metric,
}

impl Line<'_, '_> {
    /// Returns the oldest commit that could be measured, and the steps. The newest has been measured.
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
        let mut branch = Line {
            commits: &commits,
            counter: self.counter,
            request: self.request,
            metric: self.metric.clone(),
        };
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
        let FunctionChanges { total, changed, moves, .. } = self.compare(range)?;
        let [before, after] = range.map(|index| self.counter.facts(&self.commits[index]));
        let settings = |facts: &Facts| {
            let recipe = facts.build.recipe.clone().unwrap_or_default();
            (facts.build.rustc.clone(), recipe.profile_settings, recipe.rustflags)
        };
        Ok(Step {
            previous: self.commits[low].id.clone(),
            candidates: self.commits[low + 1..=high]
                .iter()
                .map(|commit| commit.id.clone())
                .collect(),
            subject: self.commits[high].subject.clone(),
            merged_by: None,
            metric: self.metric.clone(),
            moves,
            total: total.context("the metric is not exact")?,
            functions: changed,
            output_changed: before.counting.output != after.counting.output,
            workload_edited: before.sources != after.sources,
            build_changed: settings(before) != settings(after),
        })
    }

    fn compare(&self, commits: [usize; 2]) -> Result<FunctionChanges> {
        let [before, after] = commits.map(|index| self.counter.profile(&self.commits[index]));
        FunctionChanges::between(before, after, &self.metric)
            .context("the two have nothing to compare")
    }
}

impl Probe for Line<'_, '_> {
    fn measure(&mut self, commit: usize) -> Result<bool> {
        Ok(self.counter.measure_or_skip(&self.commits[commit]))
    }

    fn differ(&mut self, commits: [usize; 2]) -> Result<bool> {
        let total = self.compare(commits)?.total.context("the metric is not exact")?;
        let is_large = total.difference().abs() > self.request.threshold * total.before as f64;
        Ok(is_large && total.verdict.is_change())
    }
}

#[cfg(test)]
mod tests;

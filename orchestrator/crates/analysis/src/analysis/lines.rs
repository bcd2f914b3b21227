//! One function's cost by source line, for several metrics side by side.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result};
use twinprof_model::profile::{BackendName, Caveat, Metric, Profile, Selection};

use super::lookup::Ambiguous;
use super::scoped::ScopedProfile;
use super::{CodeSearch, MachineCode, View, caveats};

pub struct Lines<'a> {
    pub function: String,
    pub selection: &'a Selection,
    pub columns: Vec<LineColumn<'a>>,
    /// The files, the costliest first. Generic code and macros can spread one name over several.
    pub files: Vec<FileLines>,
    /// Where to look for the function's machine code, in each profile.
    pub searches: Vec<CodeSearch<'a>>,
    /// The machine code, if it was asked for. Whoever may read files fills it in.
    pub machine_code: Vec<MachineCode>,
    /// What `why` finds in this function. Whoever may read files fills it in.
    pub findings: Vec<super::Finding>,
    pub caveats: Vec<Caveat>,
}

pub struct LineColumn<'a> {
    pub backend: Option<BackendName>,
    pub metric: &'a Metric,
    /// The function's cumulative value, which its lines add up to.
    pub value: i64,
    pub total: i64,
}

#[derive(Default)]
pub struct FileLines {
    /// Empty where it is unknown.
    pub path: String,
    /// Where the function starts; 0 where unknown.
    pub start_line: u32,
    /// For each line, a value for each column, with all that the line calls. Line 0 is unknown.
    pub values: BTreeMap<u32, Vec<i64>>,
    /// The part of `values` that is in code with no line of its own, and is placed by its neighbours.
    pub inferred: BTreeMap<u32, Vec<i64>>,
    /// The source text. Whoever may read files fills it in.
    pub text: Option<Vec<String>>,
}

impl FileLines {
    pub fn text_of(&self, line: u32) -> Option<&str> {
        Some(self.text.as_ref()?.get(line.checked_sub(1)? as usize)?)
    }
}

pub fn lines<'a>(profiles: &[&'a Profile], part_of_name: &str, view: &View) -> Result<Lines<'a>> {
    let scoped = Vec::from_iter(profiles.iter().map(|profile| ScopedProfile::new(profile, view)));
    let (mut columns, mut counted) = (Vec::new(), indexmap::IndexMap::new());
    for scoped in &scoped {
        let chosen = view.metric_in(scoped.profile)?;
        let exact = scoped
            .profile
            .metric(&Metric::INSTRUCTIONS.name)
            .filter(|exact| view.metric.is_none() && *exact != chosen);
        columns.push((scoped, chosen));
        // Every engine counts the same wasm, so one column for them all leaves room for the source.
        let is_native =
            scoped.profile.facts.as_ref().is_some_and(|facts| facts.backend == BackendName::NATIVE);
        if let Some(exact) = exact {
            counted.entry(is_native).or_insert((scoped, exact));
        }
    }
    columns.extend(counted.into_values());
    // Exact counts come last, and are searched first: they have every function that ran.
    let found = columns
        .iter()
        .rev()
        .map(|(scoped, metric)| Ok(scoped.name(scoped.find(part_of_name, metric)?).to_owned()));
    let function: String = found
        .reduce(|first: Result<_>, next| {
            first.or_else(|error| {
                if error.is::<Ambiguous>() { Err(error) } else { next.map_err(|_| error) }
            })
        })
        .context("there is no profile")??;

    let (mut files, mut summed, mut found_caveats) =
        (BTreeMap::<&str, FileLines>::new(), Vec::new(), Vec::<Caveat>::new());
    for (column, &(scoped, metric)) in columns.iter().enumerate() {
        let (profile, mut sum) = (scoped.profile, 0);
        for (stack, value) in profile.weighted_stacks(metric) {
            let Some((frame, _)) =
                scoped.frames(stack).find(|(_, role)| scoped.name(role.row) == function)
            else {
                continue;
            };
            let defined = profile.function(frame.function);
            let file = files.entry(&defined.file).or_insert_with(|| FileLines {
                path: defined.file.clone(),
                start_line: defined.start_line,
                ..FileLines::default()
            });
            file.values.entry(frame.line).or_insert_with(|| vec![0; columns.len()])[column] +=
                value;
            if frame.is_inferred {
                file.inferred.entry(frame.line).or_insert_with(|| vec![0; columns.len()])
                    [column] += value;
            }
            sum += value;
        }
        let backend = profile.facts.as_ref().map(|facts| facts.backend);
        summed.push(LineColumn {
            backend,
            metric,
            value: sum,
            total: profile.total(metric).unwrap_or(0),
        });
        for caveat in caveats::of_metric(scoped, metric) {
            let caveat = match backend {
                Some(backend) if profiles.len() > 1 => caveat.about(backend),
                _ => caveat,
            };
            if !found_caveats.contains(&caveat) {
                found_caveats.push(caveat);
            }
        }
    }
    found_caveats.extend(caveats::between_backends(
        profiles.iter().filter_map(|profile| profile.facts.as_ref()),
    ));
    let mut files = Vec::from_iter(files.into_values());
    files.sort_by_key(|file| {
        Reverse(file.values.values().map(|values| values[values.len() - 1]).sum::<i64>())
    });
    Ok(Lines {
        searches: scoped.iter().map(|scoped| CodeSearch::new(scoped, &function)).collect(),
        machine_code: Vec::new(),
        findings: Vec::new(),
        function,
        selection: &profiles[0].selection,
        columns: summed,
        files,
        caveats: found_caveats,
    })
}

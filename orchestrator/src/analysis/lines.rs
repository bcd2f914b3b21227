//! One function's cost by source line, for several metrics side by side.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::lookup::Ambiguous;
use super::viewed::Viewed;
use super::{View, caveats};
use crate::profile::{BackendName, Caveat, Metric, Profile, Selection};

pub struct Lines<'a> {
    pub function: String,
    pub selection: &'a Selection,
    pub columns: Vec<LineColumn<'a>>,
    /// The costliest first. Generic code and macros can spread one name over several.
    pub files: Vec<FileLines>,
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
    /// Filled in by whoever may read files.
    pub text: Option<Vec<String>>,
}

impl FileLines {
    pub fn text_of(&self, line: u32) -> Option<&str> {
        Some(self.text.as_ref()?.get(line.checked_sub(1)? as usize)?)
    }
}

pub fn lines<'a>(profiles: &[&'a Profile], part_of_name: &str, view: &View) -> Result<Lines<'a>> {
    let viewed = Vec::from_iter(profiles.iter().map(|profile| Viewed::new(profile, view)));
    let mut columns = Vec::new();
    for viewed in &viewed {
        let chosen = view.metric_in(viewed.profile)?;
        let exact = viewed
            .profile
            .metric(&Metric::INSTRUCTIONS.name)
            .filter(|exact| view.metric.is_none() && *exact != chosen);
        columns.extend([chosen].into_iter().chain(exact).map(|metric| (viewed, metric)));
    }
    // The last column knows most: exact counts have every function that ran.
    let found = columns
        .iter()
        .rev()
        .map(|(viewed, metric)| Ok(viewed.name(viewed.find(part_of_name, metric)?).to_owned()));
    let function: String = found
        .reduce(|first: Result<_>, next| {
            first.or_else(|error| {
                if error.is::<Ambiguous>() { Err(error) } else { next.map_err(|_| error) }
            })
        })
        .context("there is no profile")??;

    let (mut files, mut summed, mut found_caveats) =
        (BTreeMap::<&str, FileLines>::new(), Vec::new(), Vec::<Caveat>::new());
    for (column, &(viewed, metric)) in columns.iter().enumerate() {
        let (profile, mut sum) = (viewed.profile, 0);
        for (stack, value) in profile.weighted_stacks(metric) {
            let Some((frame, _)) =
                viewed.frames(stack).find(|(_, role)| viewed.name(role.row) == function)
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
            sum += value;
        }
        let backend = profile.facts.as_ref().map(|facts| facts.backend);
        summed.push(LineColumn {
            backend,
            metric,
            value: sum,
            total: profile.total(metric).unwrap_or(0),
        });
        for caveat in caveats::of_metric(profile, metric) {
            let caveat = backend
                .filter(|_| profiles.len() > 1)
                .map_or(caveat.clone(), |backend| caveat.about(backend));
            found_caveats.extend((!found_caveats.contains(&caveat)).then_some(caveat));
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
        function,
        selection: &profiles[0].selection,
        columns: summed,
        files,
        caveats: found_caveats,
    })
}

//! The graphs of one metric of one profile, as a report shows them.

use anyhow::Result;
use twinprof_model::profile::{Facts, Metric, Profile, Selection};

use super::flame::Flame;
use super::paths::{Label, Paths};
use super::scoped::ScopedProfile;
use super::{Scope, View};

/// A flame graph, and the calls between its functions.
pub struct Graph {
    pub facts: Option<Facts>,
    pub selection: Selection,
    pub metric: Metric,
    pub namespace: Vec<String>,
    pub library_only: bool,
    pub labels: Vec<Label>,
    pub flame: Flame,
    /// Each call as a caller's label, a callee's label and a value, heaviest first.
    pub calls: Vec<([u32; 2], i64)>,
    pub calls_left_out: usize,
}

#[derive(Clone, Copy)]
pub struct GraphLimits {
    pub nodes: usize,
    pub calls: usize,
}

/// Builds a profile's graphs. With `before`, the flame graph is differential.
pub fn graph(
    profile: &Profile,
    before: Option<&Profile>,
    view: &View,
    limits: GraphLimits,
) -> Result<Graph> {
    let metric = view.metric_in(profile)?;
    let before = before.filter(|before| before.values(metric).is_some());
    // Even a view of every function is coloured by the library's.
    let scope = if view.scope == Scope::All { Scope::Recorded } else { view.scope.clone() };
    let coloured = View { scope, ..view.clone() };
    let scoped = match before {
        Some(before) => ScopedProfile::pair([profile, before], &coloured).into(),
        None => vec![ScopedProfile::new(profile, &coloured)],
    };
    let namespace = scoped[0].namespace.modules.clone();
    let library_only = !namespace.is_empty() && view.scope != Scope::All;

    let mut paths = Paths::default();
    for (side, scoped) in scoped.iter().enumerate() {
        paths.add(scoped, metric, library_only, side > 0);
    }
    let (calls, calls_left_out) =
        if limits.calls > 0 { paths.calls(limits.calls) } else { Default::default() };
    Ok(Graph {
        facts: profile.facts.clone(),
        selection: profile.selection.clone(),
        metric: metric.clone(),
        namespace,
        library_only,
        flame: Flame::of(&paths, before.is_some(), limits.nodes),
        labels: paths.labels.into_iter().collect(),
        calls,
        calls_left_out,
    })
}

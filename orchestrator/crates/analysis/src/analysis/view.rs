//! The user's choice of what to look at.

use anyhow::{Context, Result};
use twinprof_model::profile::names::Generics;
use twinprof_model::profile::{Metric, Profile};

use super::UserBuckets;

#[derive(Clone, Default)]
pub struct View {
    pub scope: Scope,
    pub generics: Generics,
    /// Inlined functions count as the function that they were inlined into.
    pub physical_only: bool,
    pub metric: Option<String>,
    pub top: Option<usize>,
    pub buckets: UserBuckets,
}

#[derive(Clone, Default, PartialEq)]
pub enum Scope {
    /// The namespace that the profile was recorded with.
    #[default]
    Recorded,
    Namespace(Vec<String>),
    All,
    /// Every function, named as the file has it.
    Raw,
}

impl View {
    /// Returns the crates or modules in scope, or none where every function is listed.
    pub fn modules(&self, profile: &Profile) -> Vec<String> {
        match (&self.scope, &profile.facts) {
            (Scope::Recorded, Some(facts)) => facts.build.namespace.clone(),
            (Scope::Namespace(modules), _) => modules.clone(),
            _ => Vec::new(),
        }
    }

    /// Gives all `profiles` one namespace, or a change of namespace would pass for a change of
    /// cost.
    pub fn shared_by(&self, profiles: &[&Profile]) -> Self {
        let modules = Vec::from_iter(profiles.iter().flat_map(|profile| self.modules(profile)));
        let scope = if modules.is_empty() { self.scope.clone() } else { Scope::Namespace(modules) };
        Self { scope, ..self.clone() }
    }

    /// Cuts `rows` to the length that `--top` allows, and returns the rest.
    pub fn cut_to_top<T>(&self, rows: &mut Vec<T>) -> Vec<T> {
        rows.split_off(self.top.map_or(rows.len(), |top| top.min(rows.len())))
    }

    /// Keeps the back ends that have the chosen metric, such as `instructions`. Fails if none has
    /// it.
    pub fn having_metric<T>(
        &self,
        mut items: Vec<T>,
        profile: impl Fn(&T) -> &Profile,
    ) -> Result<Vec<T>> {
        let refusal = items.last().and_then(|last| self.metric_in(profile(last)).err());
        items.retain(|item| self.metric_in(profile(item)).is_ok());
        refusal.filter(|_| items.is_empty()).map_or(Ok(items), Err)
    }

    pub fn metric_in<'p>(&self, profile: &'p Profile) -> Result<&'p Metric> {
        let Some(name) = &self.metric else { return Ok(profile.default_metric()) };
        profile.metric(name).with_context(|| {
            let known: Vec<&str> = profile.metrics().map(|metric| &*metric.name).collect();
            format!("there is no metric {name}; --metric can be {}", known.join(", "))
        })
    }
}

//! The user's choice of what to look at.

use anyhow::{Context, Result};

use super::UserBuckets;
use twinprof_model::profile::names::Generics;
use twinprof_model::profile::{Metric, Profile};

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
    /// Empty where every function is listed.
    pub fn modules(&self, profile: &Profile) -> Vec<String> {
        match (&self.scope, &profile.facts) {
            (Scope::Recorded, Some(facts)) => facts.build.namespace.clone(),
            (Scope::Namespace(modules), _) => modules.clone(),
            _ => Vec::new(),
        }
    }

    /// One namespace for all of `profiles`, or a change of namespace would pass for a change of cost.
    pub fn shared_by(&self, profiles: &[&Profile]) -> Self {
        let modules = Vec::from_iter(profiles.iter().flat_map(|profile| self.modules(profile)));
        let scope = if modules.is_empty() { self.scope.clone() } else { Scope::Namespace(modules) };
        Self { scope, ..self.clone() }
    }

    /// Returns the rows that it leaves out.
    pub fn cut_to_top<T>(&self, rows: &mut Vec<T>) -> Vec<T> {
        rows.split_off(self.top.map_or(rows.len(), |top| top.min(rows.len())))
    }

    /// A metric such as `instructions` is shown for the back ends that have it.
    pub fn having_metric<T>(
        &self,
        mut all: Vec<T>,
        profile: impl Fn(&T) -> &Profile,
    ) -> Result<Vec<T>> {
        let refusal = all.last().and_then(|last| self.metric_in(profile(last)).err());
        all.retain(|each| self.metric_in(profile(each)).is_ok());
        refusal.filter(|_| all.is_empty()).map_or(Ok(all), Err)
    }

    pub fn metric_in<'p>(&self, profile: &'p Profile) -> Result<&'p Metric> {
        let Some(name) = &self.metric else { return Ok(profile.default_metric()) };
        profile.metric(name).with_context(|| {
            let known: Vec<&str> = profile.metrics().map(|metric| &*metric.name).collect();
            format!("there is no metric {name}; --metric can be {}", known.join(", "))
        })
    }
}

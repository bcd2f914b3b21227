//! Summarizes each back end of a capture.

use anyhow::Result;
use twinprof_analysis::analysis::{View, between_backends, summarize};
use twinprof_analysis::render::Summaries;

use super::open::Stored;

/// `siblings` are the capture's other back ends, which are only checked against.
pub fn summaries<'a>(
    stored: &'a [Stored],
    siblings: &[Stored],
    view: &View,
) -> Result<Summaries<'a>> {
    let shown = view.having_metric(stored.iter().collect(), |stored| &stored.profile)?.into_iter();
    let each = shown.map(|s| Ok((summarize(&s.profile, view)?, s.path.display().to_string())));
    let facts = stored.iter().chain(siblings).filter_map(|stored| stored.profile.facts.as_ref());
    Ok(Summaries {
        each: each.collect::<Result<_>>()?,
        shared_caveat: between_backends(facts),
        is_named: false,
        is_brief: false,
        backends: None,
        next: None,
    })
}

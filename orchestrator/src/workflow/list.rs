//! Describes the named captures.

use twinprof_analysis::analysis::Runs;
use twinprof_analysis::render::Listed;
use twinprof_formats::formats;
use twinprof_measure::project::captures::{self, Capture};
use twinprof_model::profile::Selection;

use crate::backends;

/// Lists the captures, newest first. A file that cannot be read is listed with the reason.
pub fn list() -> Vec<Listed> {
    let mut listed = Vec::new();
    for (name, backend) in captures::names()
        .into_iter()
        .flat_map(|name| backends::names().into_iter().map(move |backend| (name.clone(), backend)))
    {
        let path = Capture::Named(name.clone()).path(backend);
        let Ok(modified) = path.metadata().and_then(|file| file.modified()) else { continue };
        let facts = formats::read(&path).map(|profile| profile.facts.unwrap_or_default());
        listed.push(Listed {
            name,
            backend,
            recorded: humantime::format_rfc3339_seconds(modified.max(std::time::UNIX_EPOCH))
                .to_string(),
            path: path.display().to_string(),
            wall_ns: facts
                .as_ref()
                .ok()
                .and_then(|facts| Some(Runs::of(facts, &Selection::default())?.wall_ns[1])),
            facts: facts.map_err(|error| error.root_cause().to_string()),
        });
    }
    listed.sort_by(|a, b| b.recorded.cmp(&a.recorded));
    listed
}

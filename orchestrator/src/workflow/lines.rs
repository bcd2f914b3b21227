//! Puts a function's source beside its cost by line.

use anyhow::Result;
use twinprof_analysis::analysis::{Lines, View, lines};
use twinprof_measure::project::source_text::SourceReader;

use super::open::Stored;

pub fn annotate<'a>(stored: &'a [Stored], part_of_name: &str, view: &View) -> Result<Lines<'a>> {
    let profiles = view
        .having_metric(stored.iter().map(|stored| &stored.profile).collect(), |profile| profile)?;
    let mut lines = lines(&profiles, part_of_name, view)?;
    let reader = SourceReader::of(&std::env::current_dir()?);
    for file in lines.files.iter_mut().filter(|file| !file.path.is_empty()) {
        let digests =
            profiles.iter().filter_map(|profile| profile.facts.as_ref()?.sources.get(&file.path));
        let (text, problem) = reader.read(&file.path, &Vec::from_iter(digests));
        file.text = text;
        lines.caveats.extend(problem);
    }
    Ok(lines)
}

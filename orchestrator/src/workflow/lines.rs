//! Puts a function's source beside its cost by line.

use anyhow::Result;
use twinprof_analysis::analysis::{Advice, Lines, View, lines};
use twinprof_measure::project::source_text::SourceReader;
use twinprof_model::profile::CaveatKind;

use super::open::{Stored, sampled_build_of};

pub fn annotate<'a>(
    stored: &'a [Stored],
    part_of_name: &str,
    view: &View,
    advice: &Advice,
) -> Result<Lines<'a>> {
    let profiles = view
        .having_metric(stored.iter().map(|stored| &stored.profile).collect(), |profile| profile)?;
    let mut lines = lines(&profiles, part_of_name, view)?;
    lines.findings = advice
        .findings
        .iter()
        .filter(|finding| finding.site.is_in(&lines.function))
        .cloned()
        .collect();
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

/// Disassembles the function in the build that each profile ran.
pub fn add_machine_code(lines: &mut Lines) {
    for search in &lines.searches {
        let Some(facts) = &search.profile.facts else {
            let statement = "Another tool's profile does not lead to its machine code.";
            lines.caveats.push(
                CaveatKind::NoMachineCode.says(statement).with_remedy("Record with twinprof."),
            );
            continue;
        };
        let mut explain = |statement: &str, remedy: &str| {
            lines.caveats.push(
                CaveatKind::NoMachineCode.says(statement).with_remedy(remedy).about(facts.backend),
            );
        };
        let Some(build) = sampled_build_of(facts) else {
            explain(
                "The build that ran is no longer kept, so its machine code is not shown.",
                "Record again.",
            );
            continue;
        };

        match build.listings(|physical| search.holds(physical)) {
            Ok(listings) => {
                if facts.counting.code_runs.is_empty() {
                    explain("How often each instruction ran is unknown.", "Record with --exact.");
                }
                lines.machine_code.extend(search.annotate(facts.backend, listings));
            }
            Err(error) => {
                explain(&format!("No machine code is shown: {error:#}."), "Leave out --asm.")
            }
        }
    }
}

//! Stores in a capture what `backends` needs to know of the machine code, since a capture outlasts
//! its build.

use std::collections::BTreeSet;

use twinprof_formats::symbols::Operation;
use twinprof_model::profile::{Metric, Operations, Profile};

use super::backend::Loaded;

/// Finds the sampled lines that use SIMD or indirect calls. `None` if the build cannot be read.
pub fn of_hot_lines(
    Loaded { backend, artifact, .. }: &Loaded,
    profile: &Profile,
) -> Option<Operations> {
    let sampled = profile.weighted_stacks(&Metric::CPU);
    let hot = BTreeSet::from_iter(sampled.filter_map(|(stack, _)| profile.leaf_line(stack)));
    let mut program = backend.read(artifact.path()).ok()?;
    // The samples' lines are those of the module with debug info.
    program.bytes = program.with_debug_info.take().unwrap_or(program.bytes);
    let mut found = Operations::default();
    let is_wanted = |operation| matches!(operation, Operation::Simd | Operation::IndirectCall);
    for (operation, chain) in program.find(is_wanted).ok()? {
        let line = twinprof_model::profile::line_of(
            chain.iter().map(|frame| (&*frame.function, frame.line)),
        );
        found.has_simd |= operation == Operation::Simd;
        let lines =
            if operation == Operation::Simd { &mut found.simd } else { &mut found.indirect_calls };
        lines.extend(line.filter(|line| hot.contains(line)));
    }
    Some(found)
}

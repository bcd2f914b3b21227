//! Finds how profiles that are compared were not made alike.

use twinprof_model::profile::{
    BackendName, BuildFacts, Caveat, CaveatKind, Facts, OutputDigest, Profile,
};

/// Whether every run of every profile gave one output, and not an empty one.
pub fn have_same_output(profiles: &[&Profile]) -> bool {
    let mut outputs = Vec::new();
    for profile in profiles {
        let known = outputs.len();
        outputs.extend(profile.facts.iter().flat_map(Facts::outputs));
        if outputs.len() == known {
            return false;
        }
    }
    outputs.iter().all(|output| output.bytes > 0 && *output == outputs[0])
}

/// Finds whether the back ends of one capture gave different outputs, or ran different code.
pub fn between_backends<'a>(facts: impl Iterator<Item = &'a Facts>) -> Option<Caveat> {
    let mut backends: Vec<&Facts> = facts.collect();
    backends.sort_by_key(|facts| facts.backend != BackendName::NATIVE);
    let with_later = |index: usize| outputs_differ(backends[index], &backends[index + 1..]);
    (0..backends.len()).find_map(with_later).or_else(|| mixed_capture(&backends))
}

fn outputs_differ(first: &Facts, others: &[&Facts]) -> Option<Caveat> {
    let output = first.steady_output()?;
    let mut differences = Vec::new();
    let mut is_one_revision = true;
    for other in others.iter().filter(|other| other.build.workload == first.build.workload) {
        if let Some(theirs) = other.steady_output().filter(|theirs| *theirs != output) {
            let sizes = versus(output, theirs);
            differences.push(format!("between {} and {} ({sizes})", first.backend, other.backend));
            is_one_revision &= origin(other) == origin(first);
        }
    }
    let remedy = if is_one_revision {
        "Record them again if the code changed in between; otherwise look for code that depends on \
         the width of usize or on the target."
    } else {
        "They were recorded from different revisions: record them again."
    };
    let statement = format!("The output differs {}.", differences.join(", and "));
    (!differences.is_empty())
        .then(|| CaveatKind::DifferentOutput.says(statement).with_remedy(remedy))
}

fn mixed_capture(backends: &[&Facts]) -> Option<Caveat> {
    backends.iter().find(|facts| origin(facts) != origin(backends[0]))?;
    let origins: Vec<_> =
        backends.iter().map(|facts| format!("{} is {}", facts.backend, origin(facts))).collect();
    let caveat = CaveatKind::MixedCapture
        .says(format!("The capture's back ends were not recorded alike: {}.", origins.join(", ")));
    Some(caveat.with_remedy("Record them again together, or under different names."))
}

fn versus(first: &OutputDigest, second: &OutputDigest) -> String {
    if first.bytes == second.bytes {
        format!("{} bytes each, with different contents", first.bytes)
    } else {
        format!("{} bytes against {}", first.bytes, second.bytes)
    }
}

fn origin(Facts { build, .. }: &Facts) -> String {
    let Some(revision) = &build.revision else { return build.workload.clone() };
    match &revision.changes {
        Some(changes) => format!("{} at {revision} ({changes})", build.workload),
        None => format!("{} at {revision}", build.workload),
    }
}

/// Finds how the two sides of a diff were not made alike.
pub fn between_sides(before: &Facts, after: &Facts) -> Vec<Caveat> {
    let differing = |fact: fn(&Facts) -> Option<String>| {
        let (first, second) = fact(before).zip(fact(after))?;
        (first != second).then(|| format!("{first} and {second}"))
    };
    let is_one_backend = before.backend == after.backend;
    // A suite gave no output before its cases' results were digested.
    let is_known = |output: &&OutputDigest| output.bytes > 0 || before.build.iterations.is_empty();
    let outputs = before.steady_output().filter(is_known).zip(after.steady_output());

    let found = [
        outputs.filter(|(before, after)| before != after).map(|(before, after)| output_changed(before, after)),
        differing(|facts| Some(facts.build.workload.clone())).map(|both| {
            let statement = format!(
                "These are different workloads ({both}), so every change is unclear: it may come \
                 from the workload and not from the library."
            );
            CaveatKind::DifferentWorkload.says(statement).with_remedy("Record both with the same.")
        }),
        different_iterations(&before.build, &after.build),
        differing(|facts| Some(facts.backend.to_string())).map(|both| {
            CaveatKind::DifferentBackend
                .says(format!("These are different back ends ({both}), so times get no verdict."))
                .with_remedy("Compare each with itself to judge an edit.")
        }),
        differing(|facts| Some(facts.sampler.to_string())).filter(|_| is_one_backend).map(|both| {
            CaveatKind::DifferentSampler.says(format!(
                "The samplers differ ({both}) in cost and bias, so sampled values get no verdict. \
                 Record both with the same sampler."
            ))
        }),
        different_toolchain([before, after].map(|facts| facts.build.rustc.clone())),
        different_toolchain([before, after].map(Facts::engine)).filter(|_| is_one_backend),
        between_builds(&before.build, &after.build).filter(|_| is_one_backend),
        differing(|facts| facts.machine.cpu.clone()).map(|both| {
            CaveatKind::DifferentMachine.says(format!(
                "The machines differ ({both}), so times get no verdict. Record both on the same one."
            ))
        }),
    ];
    found.into_iter().flatten().collect()
}

pub fn output_changed(before: &OutputDigest, after: &OutputDigest) -> Caveat {
    let statement = format!(
        "The output differs between before and after ({}), so the two did not do the same job.",
        versus(before, after)
    );
    let remedy = "Check that the change is correct before trusting any figure here.";
    CaveatKind::DifferentOutput.says(statement).with_remedy(remedy)
}

/// Compares the versions of two sides' compilers or engines, if both are known.
pub fn different_toolchain([before, after]: [Option<String>; 2]) -> Option<Caveat> {
    let (before, after) = before.zip(after).filter(|(before, after)| before != after)?;
    Some(CaveatKind::DifferentToolchain.says(format!(
        "The toolchains differ ({before} and {after}), which can itself change the figures. Record \
         both with the same one."
    )))
}

/// Makes the caveat for a back end, or a list of metrics, that only one side has.
pub fn one_sided(what: impl std::fmt::Display) -> Caveat {
    CaveatKind::OneSided
        .says(format!("Not compared, since only one side has it: {what}. Record both alike."))
}

fn different_iterations(before: &BuildFacts, after: &BuildFacts) -> Option<Caveat> {
    let mut cases = before.iterations.keys().chain(after.iterations.keys());
    let case = cases.find(|case| before.iterations.get(*case) != after.iterations.get(*case))?;
    let [first, second] =
        [before, after].map(|side| side.iterations.get(case).copied().unwrap_or(0));
    let statement = format!(
        "The two did different work, so every change is unclear: {case} ran {first} times in one and \
         {second} in the other."
    );
    let remedy = "Record both with the same --case and --iterations.";
    (before.workload == after.workload)
        .then(|| CaveatKind::DifferentWorkload.says(statement).with_remedy(remedy))
}

/// Says how the recipes of two builds differ, if both are known.
pub fn between_builds(before: &BuildFacts, after: &BuildFacts) -> Option<Caveat> {
    let differences = before.recipe.as_ref()?.differences(after.recipe.as_ref()?);
    (!differences.is_empty()).then(|| {
        CaveatKind::DifferentRecipe.says(format!(
            "The two were built differently ({}), so a change may come from that and not from the \
             source. To judge an edit, build both alike.",
            differences.join("; ")
        ))
    })
}

//! Finds how profiles that are compared were not made alike.

use twinprof_model::profile::{BackendName, BuildFacts, Caveat, Facts, Note, Profile};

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

/// About the back ends of one capture.
pub fn between_backends<'a>(facts: impl Iterator<Item = &'a Facts>) -> Option<Caveat> {
    let mut all = Vec::from_iter(facts);
    all.sort_by_key(|facts| facts.backend != BackendName::NATIVE);
    for (index, first) in all.iter().enumerate() {
        let Some(output) = first.outputs().last() else { continue };
        let (mut others, mut same_revision) = (Vec::new(), true);
        for other in all[index + 1..].iter().filter(|f| f.build.workload == first.build.workload) {
            if let Some(theirs) = other.outputs().last().filter(|theirs| *theirs != output) {
                others.push((other.backend, theirs.clone()));
                same_revision &= origin(other) == origin(first);
            }
        }
        if !others.is_empty() {
            let first = (first.backend, output.clone());
            return Some(Caveat::OutputDiffersBetweenBackends { first, others, same_revision });
        }
    }
    let origins = Vec::from_iter(all.iter().map(|facts| (facts.backend, origin(facts))));
    let is_mixed = origins.iter().any(|(_, origin)| *origin != origins[0].1);
    is_mixed.then_some(Caveat::MixedCapture(origins))
}

fn origin(Facts { build, .. }: &Facts) -> String {
    let Some(revision) = &build.revision else { return build.workload.clone() };
    match &revision.changes {
        Some(changes) => format!("{} at {revision} ({changes})", build.workload),
        None => format!("{} at {revision}", build.workload),
    }
}

/// About the two sides of a diff.
pub fn between_sides(before: &Facts, after: &Facts) -> Vec<Caveat> {
    fn differing<T: PartialEq>(before: Option<T>, after: Option<T>) -> Option<(T, T)> {
        before.zip(after).filter(|(before, after)| before != after)
    }
    let text = |part: fn(&Facts) -> Option<String>| differing(part(before), part(after));
    let backends = differing(Some(before.backend), Some(after.backend));
    let samplers =
        differing(Some(before.sampler), Some(after.sampler)).filter(|_| backends.is_none());
    let outputs = differing(before.outputs().last().cloned(), after.outputs().last().cloned());
    let toolchain = |(before, after)| Caveat::DifferentToolchain { before, after };

    let found = [
        outputs.map(|(before, after)| Caveat::OutputChanged { before, after }),
        text(|f| Some(f.build.workload.clone()))
            .map(|(before, after)| Caveat::DifferentWorkload { before, after }),
        different_iterations(&before.build, &after.build),
        backends.map(|(before, after)| Caveat::DifferentBackend { before, after }),
        samplers.map(|(before, after)| Caveat::DifferentSampler { before, after }),
        text(|f| f.build.rustc.clone()).map(toolchain),
        text(Facts::engine).filter(|_| backends.is_none()).map(toolchain),
        between_builds(&before.build, &after.build).filter(|_| backends.is_none()),
        text(|f| f.machine.cpu.clone())
            .map(|(before, after)| Caveat::DifferentMachine { before, after }),
    ];
    found.into_iter().flatten().collect()
}

fn different_iterations(before: &BuildFacts, after: &BuildFacts) -> Option<Caveat> {
    let mut cases = before.iterations.keys().chain(after.iterations.keys());
    let case = cases.find(|case| before.iterations.get(*case) != after.iterations.get(*case))?;
    let [first, second] = [before, after].map(|it| it.iterations.get(case).copied().unwrap_or(0));
    let message = format!(
        "The two did different work, so every change is unclear: {case} ran {first} times in one and \
         {second} in the other. Record both with the same --case and --iterations."
    );
    (before.workload == after.workload)
        .then(|| Caveat::Noted(Note::new("different_workload", message)))
}

/// How the recipes of two builds differ, if both are known.
pub fn between_builds(before: &BuildFacts, after: &BuildFacts) -> Option<Caveat> {
    let differences = before.recipe.as_ref()?.differences(after.recipe.as_ref()?);
    (!differences.is_empty()).then_some(Caveat::DifferentRecipe(differences))
}

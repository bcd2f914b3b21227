//! The caveats that a capture's runs have, whichever metric is looked at.

use twinprof_model::profile::{Caveat, CaveatKind, Facts, RunFacts};

/// Below these shares there is nothing to act on.
const NOTABLE_CHILDREN: f64 = 0.05;
const NOTABLE_QUEUEING: f64 = 0.10;
const NOTABLE_WAITING: f64 = 0.25;
/// In a shorter run, starting the process is most of the wall time.
const LONG_ENOUGH_NS: f64 = 20e6;

pub fn of_runs(facts: &Facts) -> Vec<Caveat> {
    let first_output = facts.outputs().next();
    let is_output_varying = facts.outputs().any(|output| Some(output) != first_output);
    let counting = &facts.counting;

    let mut caveats: Vec<_> = is_output_varying.then(output_varies).into_iter().collect();
    caveats.extend(time_elsewhere(&facts.runs));
    caveats.extend(sampler_fallback(facts));
    caveats.extend((!facts.build.debug_info).then(no_debug_info));
    caveats.extend(stubbed_imports(&facts.stubbed_imports));
    caveats.extend(counting.why_no_instructions.iter().map(|why| not_counted("Instructions", why)));
    caveats.extend(counting.why_no_allocations.iter().map(|why| not_counted("Allocations", why)));
    caveats.extend(facts.notes.iter().cloned());
    caveats
}

pub fn not_counted(what: &str, why: &str) -> Caveat {
    CaveatKind::NotCounted.says(format!("{what} could not be counted: {why}."))
}

pub(super) fn no_debug_info() -> Caveat {
    CaveatKind::NoDebugInfo.says(
        "The program has no debug info, so inlined functions count as their callers and lines are \
         unknown. Build it with debug info; in Rust, keep -Cstrip and -Cdebuginfo out of your \
         rustflags.",
    )
}

fn output_varies() -> Caveat {
    CaveatKind::VaryingOutput.says("The output differs between runs, so it checks nothing, and they may not do the same work.")
        .with_remedy(
            "Fix the workload's seeds, and keep clocks and hash-map order out of its output.",
        )
}

/// Finds the time that went to waiting, to queueing for a core, and to child processes.
fn time_elsewhere(runs: &[RunFacts]) -> Vec<Caveat> {
    let sum = |part: fn(&RunFacts) -> u64| runs.iter().map(part).sum::<u64>() as f64;
    let wall_ns = sum(|run| run.time.wall_ns);
    let cpu_ns = sum(|run| run.time.cpu_ns);
    let queued_ns = sum(|run| run.queued_ns.unwrap_or(0));
    let children_ns = sum(|run| run.children_cpu_ns);
    let is_long_enough = wall_ns / runs.len() as f64 > LONG_ENOUGH_NS;
    let waiting = (wall_ns - cpu_ns - queued_ns) / wall_ns;
    // With several threads, running and queueing add up to more than the wall time.
    let queueing = queued_ns / wall_ns.max(cpu_ns + queued_ns);
    let children = children_ns / (children_ns + cpu_ns);

    let mut caveats = Vec::new();
    if is_long_enough && waiting > NOTABLE_WAITING {
        let statement = format!(
            "The workload waited for {} of its wall time, which a CPU profile cannot show.",
            Caveat::percent(waiting)
        );
        let remedy = "Move sleeps and I/O into twinprof_shim::setup.";
        caveats.push(CaveatKind::Waiting.says(statement).with_remedy(remedy));
    }
    if is_long_enough && queueing > NOTABLE_QUEUEING {
        let statement = format!(
            "The machine was busy: the workload queued for a core for {} of its time.",
            Caveat::percent(queueing)
        );
        let remedy = "Other processes or its own threads had the cores. Shares hold, but for \
                      steady totals record again when it is quiet.";
        caveats.push(CaveatKind::BusyMachine.says(statement).with_remedy(remedy));
    }
    if children > NOTABLE_CHILDREN {
        let statement = format!(
            "Child processes used {} of all the CPU time, and are not in this profile.",
            Caveat::percent(children)
        );
        let remedy = "Call their code from the workload to see it.";
        caveats.push(CaveatKind::ChildProcesses.says(statement).with_remedy(remedy));
    }
    caveats
}

fn sampler_fallback(facts: &Facts) -> Option<Caveat> {
    let reasons =
        facts.passed_over.iter().map(|(name, why)| format!("{name} was not used: {why}."));
    let statement = reasons.reduce(|earlier, reason| format!("{earlier} {reason}"))?;
    let remedy = "`twinprof doctor` has the remedies.";
    Some(CaveatKind::SamplerFallback.says(statement).with_remedy(remedy))
}

fn stubbed_imports(imports: &[String]) -> Option<Caveat> {
    (!imports.is_empty()).then(|| {
        CaveatKind::StubbedImports.says(format!(
            "These imports did nothing and returned zeros, so the module may not have done its \
             real work: {}. Check its output.",
            imports.join(", ")
        ))
    })
}

//! Checks a finished recording against its runs' own clocks.

use twinprof_model::profile::{Caveat, CaveatKind, Metric, Profile, RunFacts};

/// Samples may exceed the measured CPU time by this share, and by two samples, through rounding.
const TOLERATED_EXCESS: f64 = 0.1;
/// A boundary costs a microsecond or two, which shows in spans shorter than this.
const SHORT_SPAN_NS: u64 = 50_000;
const MANY_SPANS: u64 = 100;
const CHANNELS: [&str; 2] = ["twinprof_shim::channel::", "twinprof_harness::channel::"];

pub fn of_recording(profile: &Profile) -> Vec<Caveat> {
    let last_run = profile.facts.as_ref().and_then(|facts| facts.runs.last());
    let short_phases = last_run.and_then(|run| short_phases(run, share_in_shim(profile)));
    excess_samples(profile).into_iter().chain(short_phases).collect()
}

/// Warns if the samples exceed the measured CPU time. A shortfall already has rows of its own.
fn excess_samples(profile: &Profile) -> Option<Caveat> {
    let facts = profile.facts.as_ref()?;
    let all_runs_ns: u64 = facts.runs.iter().map(|run| run.time.cpu_ns).sum();
    let charged_ns = all_runs_ns as f64 / facts.runs.len() as f64;
    let excess_ns = profile.total(&Metric::CPU)? as f64 - charged_ns;
    let tolerated_ns = TOLERATED_EXCESS * charged_ns + 2e9 / f64::from(facts.hz);
    (excess_ns > tolerated_ns).then(|| {
        let message = format!(
            "The samples add up to {:.0}% more than the CPU time that the kernel charged, as when \
             a hypervisor takes the core away. Shares hold, but totals are too high by that much: \
             judge time with `twinprof ab`.",
            100.0 * excess_ns / charged_ns
        );
        CaveatKind::ExcessSamples.says(message)
    })
}

/// Warns of many short phases. `share` is the part of the samples that is in the shim's own
/// records.
pub fn short_phases(run: &RunFacts, share: Option<f64>) -> Option<Caveat> {
    let mean_ns = run.time.cpu_ns.checked_div(run.spans)?;
    (run.spans > MANY_SPANS && mean_ns < SHORT_SPAN_NS).then(|| {
        let cost = match share.filter(|share| *share >= 0.01) {
            Some(share) => format!("is at least {:.0}% of this total", 100.0 * share),
            None => "is in these times".to_owned(),
        };
        let message = format!(
            "A run enters or leaves a phase or `setup` {} times, once every {:.1} µs, and \
             twinprof's own record of that {cost}. Put one `phase` around the loop, not one inside \
             it.",
            run.spans - 1,
            mean_ns as f64 / 1e3
        );
        CaveatKind::ShortPhases.says(message)
    })
}

fn share_in_shim(profile: &Profile) -> Option<f64> {
    let is_shim = Vec::from_iter(
        profile
            .functions()
            .iter()
            .map(|f| CHANNELS.iter().any(|channel| f.name.starts_with(channel))),
    );
    let cpu = Metric::CPU;
    let in_shim = (profile.weighted_stacks(&cpu))
        .filter(|(stack, _)| profile.frames(*stack).any(|frame| is_shim[frame.function.index()]));
    Some(in_shim.map(|(_, value)| value).sum::<i64>() as f64 / profile.total(&Metric::CPU)? as f64)
}

#[cfg(test)]
mod tests {
    use twinprof_model::profile::{Facts, ProfileBuilder};

    use super::*;

    fn notes(samples_ms: &[(&str, i64)], spans: u64) -> Vec<Caveat> {
        let (mut builder, mut facts) =
            (ProfileBuilder::default(), Facts::for_tests(&[100_000_000]));
        facts.runs[0].spans = spans;
        for (stack, milliseconds) in samples_ms {
            builder.test_sample(stack, Some(1), &[(Metric::CPU, milliseconds * 1_000_000)]);
        }
        of_recording(&builder.finish(&Metric::CPU, Some(facts)))
    }

    #[test]
    fn samples_beyond_the_charged_time_are_said_with_their_size() {
        assert_eq!(notes(&[("f", 105)], 1), []);
        assert!(notes(&[("f", 150)], 1)[0].to_string().contains("50% more"));
    }

    #[test]
    fn many_short_phases_are_said_with_the_shims_share() {
        let samples = [("f", 40), ("f ; twinprof_shim::channel::pipe::send ; write", 60)];
        assert_eq!(notes(&samples, 101), []);
        let message = &notes(&samples, 50_001)[0].to_string();
        assert!(message.contains("50000 times") && message.contains("at least 60%"), "{message}");
    }
}

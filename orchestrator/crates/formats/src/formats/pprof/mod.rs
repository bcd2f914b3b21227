//! pprof, the format that captures are stored in. String tables and ids never leave this module.

mod messages;
mod read;
mod samples;
mod write;

pub use read::read;
use twinprof_model::profile::Metric;
pub use write::{write, write_whole};

/// Starts the comment that holds the run facts. Go's pprof hides comments that start with `#`.
const FACTS_PREFIX: &str = "#twinprof ";

/// Starts the name of a column that holds another metric's sample counts.
const COUNTS_PREFIX: &str = "samples of ";

/// Starts the name of a column that holds how far an exact metric varied.
const SPREADS_PREFIX: &str = "spread of ";

const RUN_LABEL: &str = "run";
const PHASE_LABEL: &str = "phase";
const THREAD_LABEL: &str = "thread";

fn damaged() -> String {
    format!("it is corrupt or cut short, or not a pprof file; {}", super::detect::KNOWN)
}

/// pprof has only whole numbers, so thousandths of a unit are stored as `unit/1000`.
fn joined_unit(metric: &Metric) -> String {
    match metric.decimals.into() {
        0 => metric.unit.name().to_owned(),
        decimals => format!("{}/{}", metric.unit.name(), 10_u64.pow(decimals)),
    }
}

fn split_unit(stored: &str) -> (&str, u8) {
    match stored.rsplit_once("/1") {
        Some((unit, zeros))
            if (1..=9).contains(&zeros.len()) && zeros.bytes().all(|b| b == b'0') =>
        {
            (unit, zeros.len() as u8)
        }
        _ => (stored, 0),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::io::Read;

    use proptest::prelude::*;
    use twinprof_model::profile::{Facts, Metric, Profile, ProfileBuilder, names};

    use super::*;

    fn profile_of(samples: &[(String, u32, i64)], facts: Option<Facts>) -> Profile {
        let mut builder = ProfileBuilder::default();
        for (stack, run, cpu) in samples {
            builder.test_sample(stack, Some(*run), &[(Metric::SAMPLES, 1), (Metric::CPU, *cpu)]);
        }
        builder.finish(&Metric::CPU, facts)
    }

    fn encoded(profile: &Profile, limit: usize) -> Vec<u8> {
        let packed = write::write_within(profile, limit).unwrap();
        assert!(packed.len() <= limit);
        let mut bytes = Vec::new();
        flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut bytes).unwrap();
        bytes
    }

    fn cpu_by_stack(profile: &Profile) -> BTreeMap<(Vec<&str>, Option<u32>), i64> {
        let mut sums = BTreeMap::new();
        for (sample, value) in profile.samples().iter().zip(profile.values(&Metric::CPU).unwrap()) {
            let names = profile.frames(sample.stack).map(|frame| frame.function.index());
            let names = names.map(|index| &*profile.functions()[index].name).collect();
            *sums.entry((names, profile.labels(sample.labels).run)).or_default() += value;
        }
        sums
    }

    fn samples() -> impl Strategy<Value = Vec<(String, u32, i64)>> {
        prop::collection::vec(("[a-c]( [;>] [a-c]){0,5}", 1..4_u32, -5..1_000_000_i64), 0..30)
    }

    proptest! {
        #![proptest_config(twinprof_model::seeded_proptest!(300))]

        #[test]
        fn stacks_runs_values_and_facts_survive_the_file(samples in samples()) {
            let profile = profile_of(&samples, Some(Facts::for_tests(&[5, 6])));
            let again = read(&encoded(&profile, 1 << 20)[..]).unwrap();
            prop_assert_eq!(cpu_by_stack(&again), cpu_by_stack(&profile));
            prop_assert_eq!(again.default_metric(), &Metric::CPU);
            prop_assert_eq!(again.facts, profile.facts);
        }

        #[test]
        fn a_damaged_file_is_refused_or_is_consistent(
            samples in samples(),
            damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
        ) {
            let mut bytes = encoded(&profile_of(&samples, None), 1 << 20);
            prop_assert!(read(&bytes[..]).is_ok());
            for (place, byte) in damage {
                *place.get_mut(&mut bytes) = byte;
            }
            if let Ok(profile) = read(&bytes[..]) {
                let mut frames = profile.samples().iter().flat_map(|s| profile.frames(s.stack));
                prop_assert!(frames.all(|f| f.function.index() < profile.functions().len()));
                prop_assert!(profile.total(profile.default_metric()).is_some());
            }
        }
    }

    #[test]
    fn over_the_size_limit_the_lightest_stacks_lose_their_outer_frames() {
        let scattered = |seed: u64| {
            let hash =
                |depth: u64| (seed * 64 + depth).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 59;
            (0..40).map(|depth| format!("f{}", hash(depth))).collect::<Vec<_>>().join(" ; ")
        };
        let samples: Vec<_> = (1..=2000).map(|n| (scattered(n), 1, n as i64)).collect();
        let profile = profile_of(&samples, None);
        let limit = write::write_within(&profile, usize::MAX).unwrap().len() * 3 / 4;
        let small = read(&encoded(&profile, limit)[..]).unwrap();

        assert_eq!(small.total(&Metric::CPU), Some(2000 * 2001 / 2));
        let stacks = cpu_by_stack(&small);
        assert!(stacks.keys().any(|(names, _)| names.last() == Some(&names::PRUNED)));
        assert!(stacks.iter().any(|((names, _), &cpu)| cpu == 2000 && names.len() == 40));
    }

    #[test]
    fn ids_of_any_size_may_be_defined_after_their_samples_but_not_never() {
        use prost::Message;
        let ids = [3, 300, 70_000, u64::MAX - 5];
        let sample = |location_id: &[u64]| {
            let (location_id, value) = (location_id.to_vec(), vec![7]);
            messages::Sample { location_id, value, label: Vec::new() }.encode_to_vec().into()
        };
        let function = |(name, &id)| messages::Function { id, name, ..Default::default() };
        let location = |&id: &u64| {
            let line = vec![messages::Line { function_id: id, ..Default::default() }];
            messages::Location { id, line, ..Default::default() }
        };
        // The last name is longer than the reader's window.
        let names = ["", "cpu", "a", "b", "c", &"d".repeat(300_000)];
        let mut file = messages::Profile {
            sample_type: vec![messages::ValueType { name: 1, unit: 1 }],
            sample: vec![sample(&ids); 30_000],
            function: (2..).zip(&ids).map(function).collect(),
            location: ids.iter().map(location).collect(),
            string_table: names.map(|text| text.into()).into(),
            ..Default::default()
        };
        let profile = read(&file.encode_to_vec()[..]).unwrap();
        let frames = profile.frames(profile.samples()[29_999].stack);
        assert!(
            frames.map(|frame| &*profile.function(frame.function).name).eq(names[2..].to_vec())
        );
        assert_eq!(profile.total(profile.default_metric()), Some(210_000));

        for missing in [4, u64::MAX] {
            file.sample[1] = sample(&[3, missing]);
            let error = read(&file.encode_to_vec()[..]).unwrap_err().to_string();
            assert_eq!(error, format!("a sample names a missing location, {missing}"));
        }
    }

    #[test]
    fn a_newer_format_is_refused_by_number() {
        let facts = Facts { format: 3, ..Facts::for_tests(&[1]) };
        let error = read(&encoded(&profile_of(&[], Some(facts)), 1 << 20)[..]).unwrap_err();
        assert!(error.to_string().contains("format 3"), "{error}");
    }
}

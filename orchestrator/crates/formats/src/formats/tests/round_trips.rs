//! Writing a profile and reading it again keeps its totals and stacks.

use proptest::prelude::*;
use twinprof_model::profile::{Metric, ProfileBuilder};

use super::*;
use crate::formats::{firefox, folded, pprof};

const NAMES: [&str; 9] = [
    "main",
    "<[u8; 32] as mylib::Enc>::put",
    "worker 2",
    "#private",
    "// not a comment",
    "{\"a\"",
    "größe",
    "0x1f",
    "f(int) const",
];

proptest! {
    #![proptest_config(twinprof_model::seeded_proptest!(300))]
    #[test]
    fn every_format_keeps_totals_and_stacks(
        samples in prop::collection::vec((prop::collection::vec(prop::sample::select(&NAMES[..]), 0..5), 1..1_000_000_000_000_i64), 1..12),
        metric in prop::sample::select(vec![Metric::CPU, Metric::ALLOC_SPACE, Metric { decimals: 3, ..Metric::named("weight", "seconds") }]),
    ) {
        let mut builder = ProfileBuilder::default();
        for (names, value) in samples {
            let stack = Vec::from_iter(names.iter().map(|name| builder.named_location(name)));
            let sample = twinprof_model::profile::Sample { stack: builder.stack(&stack), labels: builder.labels(Default::default()) };
            builder.sample(sample, [(&metric, if metric.decimals > 0 { value % 1_000_000_007 + 1 } else { value })]);
            builder.count_last(&metric, 1 + value % 50);
        }
        let profile = builder.finish(&metric, None);

        let mut files = [Vec::new(), Vec::new(), Vec::new()];
        pprof::write_whole(&profile, &mut files[0]).unwrap();
        firefox::write_metric(&profile, &metric, &mut files[1]).unwrap();
        folded::write(&profile, &metric, &mut files[2]).unwrap();
        for (file, is_whole) in files.into_iter().zip([true, true, false]) {
            let again = read(file);
            prop_assert_eq!(again.sample_count(again.default_metric()), profile.sample_count(&metric).filter(|_| is_whole));
            let mut expected = stacks(&profile, &metric.name);
            if !is_whole {
                for (stack, _) in &mut expected {
                    *stack = stack.replace("u8;", "u8:");
                }
            }
            prop_assert_eq!(stacks(&again, &again.default_metric().name), expected);
        }
    }
}

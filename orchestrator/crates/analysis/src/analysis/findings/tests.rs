use twinprof_model::profile::{Facts, Metric, Profile, ProfileBuilder};

use super::*;

const SIP: &str = "core::hash::sip::Hasher::write";

/// Each stack has as many samples, milliseconds and thousands of instructions as its number says.
fn profile(stacks: &[(&str, i64)]) -> Profile {
    let mut builder = ProfileBuilder::default();
    for &(stack, count) in stacks {
        let values = [
            (Metric::SAMPLES, count),
            (Metric::CPU, count * 1_000_000),
            (Metric::INSTRUCTIONS, count * 1000),
        ];
        builder.test_sample(stack, Some(1), &values);
    }
    builder.finish(&Metric::CPU, Some(Facts::for_tests(&[1])))
}

fn advice(cases: &[(&str, &Profile)]) -> Advice {
    let mut advice = Advice::default();
    for &(case, timed) in cases {
        advice.add(&Observed {
            case: Some(case),
            timed,
            counted: Some(timed),
            listings: Vec::new(),
        });
    }
    advice
}

fn shares(advice: &Advice) -> Vec<(&str, &str, Option<f64>)> {
    advice
        .findings
        .iter()
        .map(|found| (found.kind, &*found.site.function, found.sightings[0].share))
        .collect()
}

#[test]
fn findings_are_ranked_by_share_at_the_librarys_caller_and_a_slight_one_is_left_out() {
    let found = advice(&[(
        "a",
        &profile(&[
            (&format!("mylib::count ; other::insert ; {SIP}"), 100),
            ("mylib::count ; mylib::show ; core::fmt::write", 300),
            (&format!("mylib::rare ; {SIP}"), 19),
            ("mylib::count", 581),
        ]),
    )]);
    assert_eq!(
        shares(&found),
        [("formatting", "mylib::show", Some(0.3)), ("hashing", "mylib::count", Some(0.1))]
    );
    assert!((found.coverage[0].unexplained.unwrap() - 0.6).abs() < 1e-9);
    assert_eq!(
        found.findings[1].sightings[0].evidence,
        "It runs 100000 instructions a run in SipHash."
    );
}

#[test]
fn the_librarys_own_work_below_std_is_not_stds() {
    let found =
        advice(&[("a", &profile(&[("mylib::show ; core::fmt::write ; mylib::compute", 500)]))]);
    assert!(found.findings.is_empty());
    assert_eq!(found.coverage[0].hottest[0].0.function, "mylib::compute");
}

#[test]
fn appending_text_is_not_formatting_unless_a_format_string_leads_to_it() {
    let append = "<alloc::string::String as core::fmt::Write>::write_str";
    let found = advice(&[(
        "a",
        &profile(&[
            (&format!("mylib::append ; {append}"), 400),
            (&format!("mylib::show ; core::fmt::Formatter::write_str ; {append}"), 300),
            (&format!("mylib::format ; core::fmt::Write::write_fmt ; {append}"), 200),
            ("mylib::hex ; <u8 as core::fmt::LowerHex>::fmt", 100),
        ]),
    )]);
    assert_eq!(
        shares(&found),
        [("formatting", "mylib::format", Some(0.2)), ("formatting", "mylib::hex", Some(0.1))]
    );
}

#[test]
fn what_several_cases_show_is_one_finding_with_its_largest_share() {
    let [slight, heavy] = [100, 500].map(|time| {
        profile(&[(&format!("mylib::count ; {SIP}"), time), ("mylib::count", 1000 - time)])
    });
    let found = advice(&[("slight", &slight), ("heavy", &heavy)]);
    assert_eq!(shares(&found), [("hashing", "mylib::count", Some(0.5))]);
    let cases: Vec<_> =
        found.findings[0].sightings.iter().map(|seen| seen.case.as_deref()).collect();
    assert_eq!(cases, [Some("heavy"), Some("slight")]);
}

#[test]
fn two_cases_of_one_name_do_not_add_up() {
    let heavy = profile(&[(&format!("mylib::count ; {SIP}"), 600), ("mylib::count", 400)]);
    assert_eq!(
        shares(&advice(&[("a", &heavy), ("a", &heavy)])),
        [("hashing", "mylib::count", Some(0.6))]
    );
}

#[test]
fn a_functions_other_drops_are_not_its_formattings() {
    let stacks =
        [("mylib::show ; core::fmt::write", 10), ("mylib::show ; core::ptr::drop_in_place", 990)];
    assert!(advice(&[("a", &profile(&stacks))]).findings.is_empty());
}

#[test]
fn a_line_that_only_waits_for_the_waste_is_under_its_ceiling_and_one_that_works_is_not() {
    let share = |[time, instructions]: [i64; 2]| {
        let (waste, next) = (format!("mylib::count@lib.rs#1 ; {SIP}"), "mylib::count@lib.rs#2");
        let of_next = |next_cost| {
            profile(&[(&waste, 800 - next_cost), (next, next_cost), ("mylib::other", 200)])
        };
        let (timed, counted, mut advice) =
            (of_next(time), of_next(instructions), Advice::default());
        advice.add(&Observed {
            case: None,
            timed: &timed,
            counted: Some(&counted),
            listings: Vec::new(),
        });
        advice.findings[0].sightings[0].share
    };
    // The last line is slow for a cause of its own, such as a cache miss.
    assert_eq!([[200, 20], [200, 200], [500, 20]].map(share), [0.8, 0.6, 0.3].map(Some));
}

#[test]
fn too_few_samples_give_the_evidence_and_no_share() {
    let found = advice(&[("a", &profile(&[(&format!("mylib::count ; {SIP}"), 9)]))]);
    assert_eq!(
        (shares(&found), found.coverage[0].unexplained),
        (vec![("hashing", "mylib::count", None)], None)
    );
}

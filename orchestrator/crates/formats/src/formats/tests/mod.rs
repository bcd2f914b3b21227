//! Each format on a small sample of our own, whose figures can be worked out by eye.

mod binary;
mod damaged;
mod dialects;
mod round_trips;

use std::collections::BTreeMap;
use std::io::Write;

use twinprof_model::profile::Profile;

use super::decode;

const PERF: &str = include_str!("samples/perf.txt");
const FOLDED: &str = include_str!("samples/stacks.folded");
const V8: &str = include_str!("samples/v8.cpuprofile");
const SPEEDSCOPE: &str = include_str!("samples/speedscope.json");
const FIREFOX_55: &str = include_str!("samples/firefox-55.json");
const FIREFOX_70: &str = include_str!("samples/firefox-70.json");
const FIREFOX_77: &str = include_str!("samples/firefox-77.json");
const TRACE: &str = include_str!("samples/trace.json");
const ALL: [&str; 8] = [PERF, FOLDED, V8, SPEEDSCOPE, FIREFOX_55, FIREFOX_70, FIREFOX_77, TRACE];

fn read(text: impl AsRef<[u8]>) -> Profile {
    decode(text.as_ref(), None).unwrap()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Root first, with ` ; ` for a call and ` > ` for inlining.
fn stacks(profile: &Profile, metric: &str) -> Vec<(String, f64)> {
    let metric = profile.metric(metric).unwrap();
    let mut sums: BTreeMap<String, i64> = BTreeMap::new();
    for (sample, value) in profile.samples().iter().zip(profile.values(metric).unwrap()) {
        let locations = profile.stack(sample.stack).iter().rev().map(|location| {
            let frames = profile.locations()[location.index()].iter().rev();
            Vec::from_iter(frames.map(|frame| &*profile.function(frame.function).name)).join(" > ")
        });
        *sums.entry(Vec::from_iter(locations).join(" ; ")).or_default() += value;
    }
    sums.into_iter()
        .filter(|(_, sum)| *sum != 0)
        .map(|(stack, sum)| (stack, metric.real(sum as f64)))
        .collect()
}

#[track_caller]
fn assert_stacks(profile: &Profile, metric: &str, expected: &[(&str, f64)]) {
    let found = stacks(profile, metric);
    assert_eq!(Vec::from_iter(found.iter().map(|(stack, sum)| (&**stack, *sum))), expected);
}

#[test]
fn perf_script_has_a_metric_for_each_event_and_one_for_a_hybrid_cpus_two() {
    let profile = read(PERF);
    assert_eq!(profile.default_metric().name, "cycles:u");
    assert_stacks(
        &profile,
        "cycles:u",
        &[("main ; La;::outer > Lb;::inner", 200.0), ("main ; a::f(int) const > memcpy", 300.0)],
    );
    assert_stacks(&profile, "sched:sched_switch", &[("schedule", 9.0)]);
    assert_eq!(profile.sample_count(profile.default_metric()), Some(2));
    assert_eq!(profile.all_labels()[0].thread.as_deref(), Some("Web Content 7"));
}

#[test]
fn perf_script_may_leave_out_nearly_any_field() {
    for (text, metric, value) in [
        ("java 19 cycles:\nabc f (m)\nabd main (m)\n", "cycles", 1.0),
        ("tmux: server 19 [002] 7 cycles:\n\tabc f (m)\n\tabd main (m)\n", "cycles", 7.0),
        ("cc1 19 1.5: \n\tabc f\n\tabd main\n", "samples", 1.0),
        ("dd 19         70 \n\tabc f (m)\n\tabd main (m)\n", "period", 70.0),
        ("dd         70 \n\tabc f (m)\n\tabd main (m)\n", "period", 70.0),
        ("dd 19 U 1.5: e:\n\tabc f (m)\n  a.c:9\n\tabd main (m)\n  m[1f]\n", "e", 1.0),
        ("dd 19\n\tabc f (m)\n\tabd main (m)\n", "samples", 1.0),
        ("\n\tabc f\n\tabd main\n\n\tabc f\n\tabd main\n", "samples", 2.0),
    ] {
        let profile = read(text);
        assert_stacks(&profile, metric, &[("main ; f", value)]);
        assert_eq!(profile.caveats, [], "{text}");
    }
    assert_stacks(
        &read("  dd 1 1.5: 4 e: abc f (m)\n  dd 1 1.6: 5 e: abc f (m)"),
        "e",
        &[("f", 9.0)],
    );
    assert_stacks(&read("  dd 1 1.5:         40      abc f (m)\n"), "period", &[("f", 40.0)]);
    assert_stacks(&read("     abc f (m)\n     abd g (m)\n"), "samples", &[("f", 1.0), ("g", 1.0)]);
}

#[test]
fn what_perf_prints_beside_its_samples_is_no_sample() {
    let sample = "app 1 1.5: 4 e: \n\tabc f (m)\n\n";
    let profile = read(format!(
        "app 1 1.0: PERF_RECORD_MMAP2 1/1: [0x1(0x2) @ 0]: r-xp /m\n{sample}Warning:\n{sample}app 1 1.7:"
    ));
    assert_stacks(&profile, "e", &[("f", 8.0)]);
    assert_eq!(
        (profile.metrics().count(), &profile.caveats[..]),
        (1, &[super::lines::unread_lines(2, 5)][..])
    );
}

#[test]
fn a_stack_may_start_like_a_comment() {
    assert_stacks(
        &read("//app;main 7\n#private 4\n# total 11\n"),
        "count",
        &[("#private", 4.0), ("//app ; main", 7.0)],
    );
}

#[test]
fn folded_counts_may_be_fractions_or_come_in_twos() {
    let expected = [
        ("main", 4.0),
        ("main ; <[u8; 32] as mylib::Enc>::put", 3.0),
        ("main ; größe (a.py:7) ; worker 2", 1.5),
    ];
    assert_stacks(&read(FOLDED), "count", &expected);
    let differential = read("a;b 1 2\na 30 40\n");
    assert_stacks(&differential, "count", &[("a", 40.0), ("a ; b", 2.0)]);
    assert_stacks(&differential, "before", &[("a", 30.0), ("a ; b", 1.0)]);
    assert_eq!(
        read("a 9007199254740993")
            .values(&twinprof_model::profile::Metric::named("count", "count")),
        Some(&[9_007_199_254_740_993][..])
    );
}

#[test]
fn a_cpuprofile_is_read_from_its_samples_in_either_layout() {
    assert_stacks(&read(V8), "samples", &[("(anonymous)", 1.0), ("(anonymous) ; f", 2.0)]);
    assert_stacks(&read(V8), "wall", &[("(anonymous) ; f", 150_000.0)]);
    let open = String::from_iter(
        (1..=1000).map(|id| format!(r#"{{"id": {id}, "functionName": "f", "children": ["#)),
    );
    let deep = read(format!(r#"{{"head": {open}{}, "samples": [1000]}}"#, "]}".repeat(1000)));
    assert_eq!(deep.stack(deep.samples()[0].stack).len(), 1000);
}

#[test]
fn speedscopes_sampled_and_evented_profiles_are_added_up() {
    assert_stacks(&read(SPEEDSCOPE), "weight", &[("a", 1.7), ("a ; b", 0.6)]);
    let mixed = SPEEDSCOPE
        .replace(r#""evented", "unit": "seconds""#, r#""evented", "unit": "milliseconds""#);
    assert_stacks(&read(mixed), "weight", &[("a", 0.2015), ("a ; b", 0.1005)]);
}

#[test]
fn firefox_profiles_default_to_cpu_time_and_take_names_from_their_own_builds_sidecar() {
    let profile = read(FIREFOX_55);
    assert_eq!(profile.default_metric().name, "cpu");
    assert_stacks(&profile, "cpu", &[("", 300_000.0), ("main > inlined", 700_000.0)]);
    assert_stacks(
        &profile,
        "samples",
        &[("", 1.0), ("main ; 0x1f", 50.0), ("main > inlined", 1.0)],
    );

    let folder = tempfile::tempdir().unwrap();
    for (first_digit, leaf) in [('0', "main ; named"), ('f', "main ; 0x1f")] {
        let sidecar = format!(
            r#"{{"string_table": ["named"], "data": [{{"debug_id": "{first_digit}1234567-89ab-cdef-0123-456789abcdef",
                "symbol_table": [{{"symbol": 0}}], "known_addresses": [[31, 0]]}}]}}"#
        );
        std::fs::write(folder.path().join("x.json.syms.json"), sidecar).unwrap();
        for name in ["x.json.gz", "x.json"] {
            let profile = decode(FIREFOX_70.as_bytes(), Some(&folder.path().join(name))).unwrap();
            assert_stacks(&profile, "samples", &[(leaf, 1.0), ("main > inlined", 2.0)]);
        }
    }
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    for clean in ALL {
        let utf16 = |bytes: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{}", clean.replace('\n', "\r\n"))
                .encode_utf16()
                .flat_map(bytes)
                .collect()
        };
        let variants: [Vec<u8>; 8] = [
            clean.replace('\n', "\r\n").into(),
            format!("\u{feff}{clean}").into(),
            format!("\n\n{}", clean.replace('\n', " \n\n")).into(),
            clean.trim_end().into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
            gzipped(&utf16(u16::to_le_bytes)),
            gzipped(&gzipped(clean.as_bytes())),
        ];
        let expected = read(clean);
        let metric = &expected.default_metric().name;
        for variant in variants {
            let profile = read(variant);
            assert_eq!(
                (stacks(&profile, metric), &profile.caveats),
                (stacks(&expected, metric), &Vec::new())
            );
        }
    }
}

#[test]
fn lines_that_cannot_be_read_are_counted_with_the_first_ones_number() {
    assert_eq!(
        read("a 1\n\nno count\nb 2\nb 3\na;cut").caveats,
        [super::lines::unread_lines(2, 3)]
    );
    let cut = read(&PERF[..PERF.find("main (/bin").unwrap() + 8]);
    assert_eq!(cut.caveats, [super::lines::unread_lines(1, 6)]);
}

//! Comparisons of made-up profiles, whose truth is known.

use twinprof_model::profile::ProfileBuilder;

use super::*;
use crate::render::{Format, Page};

fn profile(backend: &'static str, samples: &[(&str, i64)]) -> Profile {
    let mut builder = ProfileBuilder::default();
    for &(stack, count) in samples {
        builder.test_sample(stack, None, &[(Metric::SAMPLES, count), (Metric::CPU, count)]);
    }
    let facts = Facts { backend: BackendName(backend), ..Facts::for_tests(&[1]) };
    builder.finish(&Metric::CPU, Some(facts))
}

fn rows(native: &[(&str, i64)], wasm: &[(&str, i64)]) -> Vec<BackendRow> {
    let profiles = [&profile("native", native), &profile("wasm", wasm)];
    compare_backends(&profiles, &View::default()).unwrap().functions
}

fn figures(rows: &[BackendRow]) -> Vec<(&str, [i64; 2], Proof)> {
    rows.iter().map(|row| (&*row.name, [row.times[0], row.times[1]], row.extras[0].proof)).collect()
}

#[test]
fn different_inlining_and_merging_make_no_false_rows() {
    let rows = rows(
        &[
            ("mylib::outer", 500),
            ("mylib::outer > mylib::known", 300),
            ("mylib::a | mylib::b", 400),
            ("mylib::wide", 100),
        ],
        &[
            ("mylib::outer", 100),
            ("mylib::outer ; mylib::traceless", 400),
            ("mylib::outer ; mylib::known", 300),
            ("mylib::a", 150),
            ("mylib::b", 250),
            ("mylib::wide", 120),
            ("mylib::wide > core::num::mul ; __multi3", 700),
        ],
    );
    assert_eq!(
        figures(&rows),
        [
            ("mylib::wide", [100, 820], Proof::Proved),
            ("mylib::a | mylib::b", [400, 400], Proof::Noise),
            ("mylib::known", [300, 300], Proof::Noise),
            ("mylib::outer", [500, 500], Proof::Noise)
        ]
    );
    let part = &rows[0].extras[0].parts[0];
    assert_eq!((part.helper.as_deref(), part.time), (Some("__multi3"), 700));
}

#[test]
fn an_inlined_function_is_folded_only_if_its_caller_cancels_its_extra() {
    let shifted = rows(
        &[("mylib::find", 880), ("mylib::find > mylib::load", 10)],
        &[("mylib::find", 480), ("mylib::find > mylib::load", 410)],
    );
    assert_eq!(figures(&shifted), [("mylib::find", [890, 890], Proof::Noise)]);

    let side = |all, lower, callee| {
        [
            ("mylib::all", all),
            ("mylib::all > mylib::lower", lower),
            ("mylib::all > mylib::lower ; alloc::str::to_lowercase", callee),
        ]
    };
    let real = rows(&side(30, 5, 100), &side(20, 15, 300));
    assert_eq!((&*real[0].name, &real[0].times[..]), ("mylib::lower", &[105, 315][..]));
}

#[test]
fn work_on_other_threads_without_a_caller_gives_no_verdict_and_no_ratio() {
    let native = |on_workers| {
        [("main ; mylib::sort", 5), ("start_thread ; rayon::sort::recurse", on_workers)]
    };
    let wasm = [("mylib::sort ; rayon::sort::recurse", 700)];
    let judged = |on_workers| {
        let extra = &rows(&native(on_workers), &wasm)[0].extras[0];
        (extra.proof, extra.ratio)
    };
    assert_eq!(judged(600), (Proof::Unplaced, None));
    // Slower however that time is placed, but by anything from 7 to 140 times.
    assert_eq!(judged(95), (Proof::Proved, None));
    assert_eq!(judged(0), (Proof::Proved, Some(140.0)));

    let profiles = [&profile("native", &native(600)), &profile("wasm", &wasm)];
    let compared = compare_backends(&profiles, &View::default()).unwrap();
    let codes = Vec::from_iter(compared.caveats.iter().map(Caveat::code));
    assert_eq!(codes, ["other_threads", "unplaced_cost"]);
}

#[test]
fn a_closure_in_generic_arguments_names_the_caller_of_work_on_another_thread() {
    let job = "rayon::join::<(u8, fn() -> u8), mylib::sort<u8>::{closure#0}>";
    let two_owners = "rayon::join::<mylib::a::{closure#0}, mylib::b::{closure#0}>";
    let rows = rows(
        &[
            (&format!("start_thread ; {job} ; memcpy"), 600),
            (&format!("start_thread ; {two_owners}"), 7),
            (&format!("main ; {job}"), 9),
        ],
        &[("mylib::sort ; rayon::join", 610)],
    );
    assert_eq!(figures(&rows), [("mylib::sort", [600, 610], Proof::Noise)]);
}

fn three() -> [Profile; 3] {
    [
        profile("native", &[("mylib::mix", 400), ("mylib::emit", 400)]),
        profile(
            "wasm",
            &[("mylib::mix", 400), ("mylib::mix ; __multi3", 800), ("mylib::emit", 410)],
        ),
        profile(
            "v8",
            &[
                ("mylib::mix", 420),
                ("mylib::emit", 400),
                ("mylib::emit ; js_sys::call ; [glue __wbg_call] ; [js push]", 1200),
            ],
        ),
    ]
}

fn json(profiles: &[&Profile]) -> serde_json::Value {
    serde_json::to_value(compare_backends(profiles, &View::default()).unwrap().json()).unwrap()
}

#[test]
fn a_third_back_end_is_a_third_column_and_the_plain_fields_stay_wasms() {
    let [native, wasm, v8] = three();
    let all = json(&[&native, &v8, &wasm]);
    assert_eq!(all["total"], serde_json::json!({"native": 800, "wasm": 1610, "v8": 2020}));
    let emit = &all["functions"][0];
    assert!(emit["v8"] == 1600 && emit["extra"] == 10 && emit["within_noise"] == true, "{emit}");
    let in_v8 = &emit["against_baseline"]["v8"];
    assert!(in_v8["ratio"] == 4.0 && in_v8["where"][0]["name"] == "javascript", "{in_v8}");

    let text = compare_backends(&[&native, &wasm, &v8], &View::default()).unwrap();
    let text = text.render(Format::Text);
    assert!(
        text.contains("3.9× on v8 alone, crossings to the host (js push)")
            && text.contains("on wasm alone, 128-bit"),
        "{text}"
    );
}

#[test]
fn any_two_back_ends_can_be_compared() {
    let [native, wasm, v8] = three();
    let without_wasm = json(&[&native, &v8]);
    assert!(
        without_wasm["functions"][0]["extra"] == 1200 && without_wasm["total"]["wasm"].is_null()
    );
    let without_native = json(&[&wasm, &v8]);
    assert!(
        without_native["baseline"] == "wasm" && without_native["functions"][1]["extra"] == -780
    );
}

#[test]
fn the_output_is_the_same_only_if_every_back_end_has_it() {
    let with_bytes = |bytes: [u64; 3]| {
        let mut profiles = three();
        for (profile, bytes) in profiles.iter_mut().zip(bytes) {
            profile.facts.as_mut().unwrap().runs[0].output.as_mut().unwrap().bytes = bytes;
        }
        compare_backends(&profiles.each_ref(), &View::default()).unwrap().render(Format::Text)
    };
    assert!(with_bytes([5; 3]).contains("same output"));
    assert!(!with_bytes([0; 3]).contains("same output"));
    let differing = with_bytes([5, 5, 6]);
    assert!(differing.starts_with("! The output differs between native and v8 (5 bytes against 6"));
    assert!(!differing.contains("same output"));
}

#[test]
fn a_cause_is_named_only_where_the_extra_time_is_in_it() {
    let callees = [
        ("__multi3", Cause::WideIntegers),
        ("compiler_builtins::math::libm_math::fma::fma", Cause::FloatLibrary),
        ("memcpy", Cause::BulkCopies),
        ("__rust_realloc ; dlmalloc::malloc ; memcpy", Cause::Allocator),
        ("[host clock_time_get]", Cause::Crossings),
    ];
    for (callee, cause) in callees {
        let stack = format!("mylib::f ; {callee}");
        let found = |own, called| {
            let wasm = [("mylib::f", own), (&stack, called)];
            rows(&[("mylib::f", 200), (&stack, 200)], &wasm)[0].extras[0].cause
        };
        assert_eq!(found(200, 1000), Some(cause));
        assert_eq!(found(1000, 200), Some(Cause::Unknown), "{callee}");
        assert_eq!(found(200, 250), None, "{callee}");
    }
}

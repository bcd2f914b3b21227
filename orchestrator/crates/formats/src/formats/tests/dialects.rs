//! The forms that each format takes in the hands of different tools.

use twinprof_model::profile::names::{Generics, display};

use super::*;

fn shown(profile: &Profile) -> Vec<String> {
    profile.functions().iter().map(|function| display(function, Generics::Drop)).collect()
}

fn threads(profile: &Profile) -> Vec<&str> {
    profile.all_labels().iter().filter_map(|labels| labels.thread.as_deref()).collect()
}

#[test]
fn tracing_flame_frames_have_a_thread_a_file_and_a_line() {
    let profile = read("ThreadId(1)-main; m::load:src\\lib.rs:10; m::scan:src\\lib.rs:30 7\r\n");
    assert_eq!(shown(&profile), ["[thread main]", "m::load", "m::scan"]);
    assert_eq!(threads(&profile), ["main"]);
    let leaf = profile.frames(profile.samples()[0].stack).next().unwrap();
    assert_eq!((&*profile.function(leaf.function).file, leaf.line), ("src\\lib.rs", 30));
}

#[test]
fn ids_of_threads_and_processes_are_not_part_of_their_shown_names() {
    for (text, root) in [
        ("app-4100;f 1\napp-4101;f 1", "[thread app]"),
        ("app-?/4152;f 1", "[thread app]"),
        ("Thread_15758535;f 1", "[thread]"),
        ("thread (0x7F10): MainThread;f 1", "[thread MainThread]"),
        ("worker-2;f 1", "worker-2"),
        ("sha-256;f 1\nmain;f 1", "sha-256"),
    ] {
        assert_eq!(shown(&read(text))[0], root);
    }
}

#[test]
fn frames_marked_as_inlined_join_their_caller() {
    let profile = read("a;b_[j];c_[i];d_[i];e 2\nf_[i] 1\nLa;::f(Lb;)V;::g 4");
    let expected =
        [("La;::f(Lb;)V ; ::g", 4.0), ("a ; b_[j] > c_[i] > d_[i] ; e", 2.0), ("f_[i]", 1.0)];
    assert_stacks(&profile, "count", &expected);
}

#[test]
fn a_count_may_end_in_a_point() {
    assert_stacks(&read("a 6.\n"), "count", &[("a", 6.0)]);
}

#[test]
fn a_first_line_may_be_longer_than_the_part_that_tells_the_format() {
    let profile =
        read(format!("{} 3\nb 4\n", vec!["function_name_of_usual_size"; 45_000].join(";")));
    assert_eq!(profile.total(profile.default_metric()), Some(7));
}

#[test]
fn a_trace_holds_each_process_profile_in_chunks() {
    let events = &TRACE[TRACE.find('[').unwrap()..TRACE.rfind(']').unwrap()];
    let after_large_metadata = TRACE.replace("DevTools", &"x".repeat(2 << 20));
    let deltas_twice = TRACE.replace(r#""samples": [3]"#, r#""samples": [3], "timeDeltas": [30]"#);
    let closed = [TRACE.to_owned(), deltas_twice, format!("{events}]"), after_large_metadata];
    let open = [events.to_owned(), format!("{events},\n")];
    for text in closed.iter().chain(&open) {
        let profile = read(text);
        let expected = [("f", 20_000.0), ("f ; g", 30_000.0), ("worker", 5_000.0)];
        assert_stacks(&profile, "wall", &expected);
        assert_eq!(threads(&profile), ["CrRendererMain"]);
        assert_eq!(profile.caveats.len(), usize::from(open.contains(text)));
    }
}

#[test]
fn idle_time_is_not_cpu_time() {
    let profile = read(TRACE.replace(r#""worker""#, r#""(idle)""#));
    assert_eq!(profile.default_metric().name, "cpu");
    assert_stacks(&profile, "cpu", &[("f", 20_000.0), ("f ; g", 30_000.0)]);
    assert_stacks(&profile, "samples", &[("(idle)", 1.0), ("f", 2.0), ("f ; g", 1.0)]);
    assert!(profile.caveats[0].to_string().contains("25.0%"));
}

#[test]
fn firefox_flags_say_which_zeros_are_values() {
    let folder = tempfile::tempdir().unwrap();
    let sidecar = r#"{"string_table": ["named"], "data": [{"symbol_table": [{"symbol": 0}],
        "debug_id": "01234567-89ab-cdef-0123-456789abcdef", "known_addresses": [[0, 0], [31, 0]]}]}"#;
    std::fs::write(folder.path().join("x.syms.json"), sidecar).unwrap();
    let profile = decode(FIREFOX_77.as_bytes(), Some(&folder.path().join("x.json"))).unwrap();
    assert_stacks(&profile, "samples", &[("main ; named", 1.0), ("main > inlined", 2.0)]);
    let files = profile.functions().iter().map(|function| (&*function.name, &*function.file));
    assert_eq!(Vec::from_iter(files.filter(|(_, file)| !file.is_empty())), [("main", "main.rs")]);
}

#[test]
fn samples_that_perf_script_reports_lost_are_in_the_total() {
    let sample = "app 1 1.5: 100 e: \n\tabc f (m)\n\n";
    for record in ["app 1 1.6: PERF_RECORD_LOST lost 3", "PERF_RECORD_LOST lost 3"] {
        let profile = read(format!("{sample}{record}\n{sample}"));
        assert_stacks(&profile, "e", &[("[lost]", 300.0), ("f", 200.0)]);
        assert_eq!(profile.caveats, []);
    }
    let warned = read(format!("{sample}{sample}Processed 9 events and lost 2 chunks!\n"));
    assert_eq!(warned.caveats[0].code(), "lost_samples");
}

#[test]
fn speedscope_profiles_in_another_unit_are_not_left_out_in_silence() {
    let mixed =
        SPEEDSCOPE.replace(r#""evented", "unit": "seconds""#, r#""evented", "unit": "bytes""#);
    assert_eq!(read(mixed).caveats[0].code(), "mixed_units");
}

#[test]
fn an_arrow_in_a_jit_compiled_rust_name_is_no_inlining() {
    let profile = read("app 1 1.5: 1 e: \n\tabc m::f<fn() -> u8>+0x1 (/tmp/perf-1.map)\n");
    assert_stacks(&profile, "e", &[("m::f<fn() -> u8>", 1.0)]);
}

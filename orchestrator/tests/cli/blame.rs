//! The right name on a cost: leaves without frames, the vDSO and merged functions.

use std::process::Command;

use crate::support::{Outcome, Sandbox};

#[test]
#[ignore = "needs perf"]
fn memcpy_and_the_vdso_are_charged_to_the_functions_that_called_them() {
    let sandbox = Sandbox::new();
    for sampler in ["perf", "in-process"] {
        sandbox.json(&format!("record native x %hidden_callers --runs 1 --sampler {sampler}"));
        for (phase, function) in [("copy", "copy"), ("clock", "read_clock")] {
            let summary = sandbox.json(&format!("summary x --phase {phase}"));
            let share = summary.share(&format!("specimens::frameless::{function}"));
            assert!(share > 0.6, "{sampler}: {}", summary.0);
            assert_eq!(summary.caveat("unknown_symbols"), None);
        }
    }
}

#[test]
#[ignore = "needs perf"]
fn a_merged_function_has_both_its_names() {
    let summary = Sandbox::new().json("record native %twins --runs 1");
    let both = "specimens::frameless::first_twin | specimens::frameless::second_twin";
    assert!(summary.share(both) > 0.6, "{}", summary.0);
}

#[test]
#[ignore = "needs perf"]
fn a_caller_that_frame_pointers_skip_is_restored_or_said_to_be_missing() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.rs",
        "use std::hint::black_box;
        #[inline(never)]
        fn copy(to: &mut [u8], from: &[u8]) { to.copy_from_slice(from); black_box(to); }
        fn main() {
            let (from, mut to) = (vec![1; 1 << 16], vec![2; 1 << 16]);
            let pointer = black_box(copy as fn(&mut [u8], &[u8]));
            for _ in 0..50_000 { copy(black_box(&mut to), black_box(&from)); }
            for _ in 0..50_000 { black_box(pointer)(&mut to, &from); }
        }",
    );
    for line in [
        "rustc -O -g -Cforce-frame-pointers=yes app.rs",
        "perf record -q -N --no-bpf-event -e cpu-clock -g -o perf.data ./app",
    ] {
        let (program, arguments) = line.split_once(' ').unwrap();
        let mut command = Command::new(program);
        Outcome::of(command.args(arguments.split(' ')).current_dir(sandbox.path(""))).succeeded();
    }
    let summary = sandbox.json("summary perf.data --ns app");
    assert!(summary.share("app::copy") > 0.15, "{}", summary.0);
    assert!(summary.caveat("missing_callers").is_some(), "{}", summary.0);
}

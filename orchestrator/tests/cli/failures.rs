//! A failure gives its cause and its exit code, and leaves everything as it was.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use crate::support::{Outcome, Sandbox};

/// Records over an earlier capture, which must survive, with nothing left beside it.
#[track_caller]
fn fails(backend: &str, flags: &str, phrases: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.write("old.pb.gz", "earlier");
    sandbox.run(&format!("record {backend} old.pb.gz {flags}")).failed(3, phrases);
    assert_eq!(fs::read_to_string(sandbox.path("old.pb.gz")).unwrap(), "earlier");
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 1);
}

fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    // Long enough to wait for another test's build.
    let deadline = Instant::now() + Duration::from_secs(600);
    while Instant::now() < deadline {
        match check() {
            Some(found) => return found,
            None => std::thread::sleep(Duration::from_millis(20)),
        }
    }
    panic!("gave up waiting for {what}");
}

fn hanging_workload(sandbox: &Sandbox) -> Pid {
    eventually("the workload to start", || {
        Pid::from_raw(
            fs::read_to_string(sandbox.path("pid")).ok()?.strip_suffix('\n')?.parse().ok()?,
        )
    })
}

#[test]
fn a_native_failure_gives_the_workloads_own_words() {
    fails("native", "--sampler none %panics", &["exit code 101", "cannot handle 42"]);
    fails("native", "--sampler none %returns_error", &["exit code 1", "InvalidDigit"]);
    fails("native", "--sampler none %exits_early", &["exited before it finished"]);
}

#[test]
#[ignore = "needs the wasm32 target"]
fn a_wasm_failure_gives_the_message_and_the_stack() {
    fails("wasm", "%panics", &["panicked", "cannot handle 42", "specimens::refuse at "]);
    fails("wasm", "%returns_error", &["exit code 1", "InvalidDigit"]);
    fails("wasm", "%exits_early", &["unreachable", "exits_early::run"]);
}

#[test]
#[ignore = "needs the wasm32 target"]
fn a_wasm_time_out_says_where_the_workload_was() {
    for sampler in ["auto", "epoch", "fuel"] {
        let flags = format!("%hangs --timeout 1 --sampler {sampler}");
        fails("wasm", &flags, &["timed out after 1 s", "--timeout", "specimens::compute"]);
    }
    fails("wasm", "%hangs --timeout 0.2 --sampler none", &["timed out after 0.2 s"]);
}

#[test]
fn a_native_time_out_ends_the_child() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("record native %hangs --sampler none --timeout 2");
    Outcome::of(command.env("PID_FILE", sandbox.path("pid"))).failed(3, &["timed out after 2 s"]);
    assert!(test_kill_process(hanging_workload(&sandbox)).is_err());
}

#[test]
fn ctrl_c_ends_the_child_and_leaves_no_file() {
    interrupt("none");
}

#[test]
#[ignore = "needs perf"]
fn ctrl_c_or_a_time_out_under_a_sampler_leaves_nothing_either() {
    for sampler in ["perf", "in-process"] {
        interrupt(sampler);
        let sandbox = Sandbox::new();
        fs::create_dir(sandbox.path("tmp")).unwrap();
        let mut command =
            sandbox.command(&format!("record native %hangs --sampler {sampler} --timeout 2"));
        command.env("PID_FILE", sandbox.path("pid")).env("TMPDIR", sandbox.path("tmp"));
        Outcome::of(command.env("WARM_UP_FILE", sandbox.path("warm")))
            .failed(3, &[" of 5", "timed out"]);
        assert!(test_kill_process(hanging_workload(&sandbox)).is_err());
        assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
    }
}

fn interrupt(sampler: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("kept/old.pb.gz", "earlier");
    fs::create_dir(sandbox.path("tmp")).unwrap();
    let mut command =
        sandbox.command(&format!("record native kept/old.pb.gz %hangs --sampler {sampler}"));
    command.env("WARM_UP_FILE", sandbox.path("warm"));
    command.env("PID_FILE", sandbox.path("pid")).env("TMPDIR", sandbox.path("tmp"));
    let mut twinprof = command.stderr(Stdio::null()).spawn().unwrap();
    let workload = hanging_workload(&sandbox);

    kill_process(Pid::from_child(&twinprof), Signal::INT).unwrap();
    assert_eq!(twinprof.wait().unwrap().signal(), Some(Signal::INT.as_raw()));
    // Whoever inherits the ended process may be slow to reap it.
    let has_ended = || {
        let mut ps = std::process::Command::new("ps");
        let state =
            Outcome::of(ps.args(["-o", "stat=", "-p", &workload.as_raw_pid().to_string()])).stdout;
        state.is_empty() || state.trim().starts_with('Z')
    };
    eventually("the workload to end", || has_ended().then_some(()));
    assert_eq!(fs::read_to_string(sandbox.path("kept/old.pb.gz")).unwrap(), "earlier");
    assert_eq!(
        ["kept", "tmp"].map(|name| fs::read_dir(sandbox.path(name)).unwrap().count()),
        [1, 0]
    );
}

#[test]
fn a_build_error_shows_the_compilers_message() {
    let sandbox = Sandbox::new();
    sandbox.package(".", "broken", "");
    sandbox.write("src/main.rs", "fn main() { undefined_function() }");
    sandbox
        .run("record native --sampler none")
        .failed(3, &["undefined_function", "does not build"]);
    assert!(!sandbox.path("target/twinprof/captures").exists());
}

#[test]
fn a_missing_target_gives_the_rustup_command() {
    fails(
        "wasm",
        "%instant --target wasm64-unknown-unknown",
        &["rustup target add wasm64-unknown-unknown"],
    );
}

#[test]
fn output_that_differs_between_runs_is_said_first() {
    let text = Sandbox::new().run("record native %unsteady --sampler none --runs 2").succeeded();
    assert!(text.starts_with("! The output differs between runs"), "{text}");
}

#[test]
#[ignore = "needs the wasm32 target"]
fn output_that_differs_between_back_ends_is_said_first() {
    let sandbox = Sandbox::new();
    sandbox.run("record native %word_size --sampler none --runs 1").succeeded();
    for line in ["record wasm %word_size --runs 1", "summary latest"] {
        let text = sandbox.run(line).succeeded();
        assert!(text.starts_with("! The output differs between native and wasm"), "{text}");
    }
}

#[test]
fn bad_usage_exits_2_and_says_what_would_do() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.rs", "fn main() {}");
    for (line, phrase) in [
        ("record wasm mine.rs @json", "would be overwritten"),
        ("record both out.pb.gz", "needs a name"),
        ("record native --sampler fuel", "auto, perf, samply, in-process or none"),
        ("record wasm --perf-data x.data", "record native"),
        ("record wasm --hz 20000", "1..=10000"),
        ("record wasm", "--manifest-path"),
        ("record wasm @markdwn", "did you mean markdown?"),
        ("record wasm %missing", "there is no example named missing"),
        ("record wasm x.json --firefox x.json @json", "named twice"),
        ("record wasm /proc/x.pb.gz @json", "cannot write /proc/x.pb.gz"),
    ] {
        sandbox.run(line).failed(2, &[phrase]);
    }
}

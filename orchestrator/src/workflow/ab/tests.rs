use super::*;
use crate::backends::fake;
use twinprof_analysis::analysis::{Pairing, Verdict};
use twinprof_measure::project::ledger::Ledger;

const CORE: usize = 0;

fn costs(parse: u32, more: &str) -> String {
    format!("{more}\ninstructions = {{ 'lib::parse' = {parse}, 'lib::print' = 50_000 }}")
}

fn request() -> Request {
    Request {
        backends: BackendChoice::One(fake::NAME),
        time: Duration::from_secs(3600),
        core: Some(CORE),
        uses_layouts: true,
        output_may_differ: false,
        will_gate: false,
        machine: MachineFacts::default(),
    }
}

fn try_trial(folder: &std::path::Path, base: &str, other: &str) -> Result<Trial> {
    try_request(&request(), folder, base, other)
}

fn try_request(
    request: &Request,
    folder: &std::path::Path,
    base: &str,
    other: &str,
) -> Result<Trial> {
    let sources = [("base", base), ("other", other)].map(|(file, costs)| {
        let workload = fake::workload(folder, file, costs);
        Source::working_tree(Workload { name: "work".to_owned(), ..workload })
    });
    ab(request, &sources[1].workload, &sources)
}

fn trial(base: &str, other: &str) -> Trial {
    try_trial(tempfile::tempdir().unwrap().path(), base, other).unwrap()
}

fn codes(trial: &Trial) -> Vec<&str> {
    trial.caveats.iter().map(Caveat::code).collect()
}

fn pairing(trial: &Trial) -> Pairing {
    trial.backends[0].timed.as_ref().unwrap().pairing
}

#[test]
fn a_saving_has_its_size_and_its_function() {
    let trial = trial(&costs(50_000, "output = 'a'"), &costs(30_000, "output = 'a'"));
    let time = &trial.backends[0].timed.as_ref().unwrap().time;
    assert!(time.verdict == Verdict::Better && (time.change + 0.2).abs() < 0.005);
    assert!(pairing(&trial) == Pairing::SharingCore(CORE) && trial.output_identical);
    let changed = &trial.functions.as_ref().unwrap().changed;
    assert_eq!(Vec::from_iter(changed.iter().map(|(name, _)| name)), ["lib::parse"]);
    assert_eq!((changed[0].1.before, changed[0].1.after), (50_000, 30_000));
    assert_eq!((trial.why_worse(), codes(&trial)), (None, vec![]));
}

#[test]
fn a_loss_fails_the_gate() {
    let trial = trial(&costs(50_000, ""), &costs(60_000, ""));
    assert_eq!(trial.why_worse().unwrap(), "it is slower");
}

#[test]
fn identical_builds_are_not_timed() {
    let trial = trial(&costs(50_000, ""), &costs(50_000, ""));
    assert!(trial.backends[0].timed.is_none() && trial.functions.is_none());
    assert!(trial.backends[0].verdict() == Verdict::Same);
}

#[test]
fn no_output_is_not_the_same_output() {
    let trial = trial(&costs(50_000, ""), &costs(30_000, ""));
    assert!(!trial.output_identical && !trial.output_differs());
}

#[test]
fn other_output_is_said_and_not_judged_in_the_ledger() {
    let folder = tempfile::tempdir().unwrap();
    let (base, other) = (costs(50_000, "output = 'a'"), costs(1, "output = 'b'"));
    let trial = try_trial(folder.path(), &base, &other).unwrap();
    assert!(matches!(trial.caveats[0], Caveat::OutputChanged { .. }) && !trial.output_identical);
    write_note(&trial, "skip the work", folder.path()).unwrap();
    let entry = Ledger::open(folder.path()).unwrap().entries.remove(0);
    assert_eq!((&*entry.verdict, &*entry.results[0].verdict), ("output differs", "not judged"));
}

#[test]
fn threads_are_judged_by_wall_time() {
    let trial = trial(&costs(50_000, ""), &costs(50_000, "threads = 4"));
    let change = trial.backends[0].timed.as_ref().unwrap().time.change;
    assert!(pairing(&trial) == Pairing::ByWallTime && (change + 0.75).abs() < 0.005);
}

#[test]
fn sides_that_cannot_run_at_once_take_turns() {
    for trouble in ["fails = 'sharing_core'", "output_varies = 'sharing_core'"] {
        let trial = trial(&costs(50_000, trouble), &costs(30_000, trouble));
        assert!(pairing(&trial) == Pairing::Sequential);
        assert!(trial.backends[0].verdict() == Verdict::Better);
        assert_eq!(codes(&trial), ["sides_interfere"]);
    }
}

#[test]
fn output_that_always_varies_is_not_blamed_on_the_other_side() {
    let varies = "output_varies = 'always'";
    let trial = trial(&costs(50_000, varies), &costs(30_000, varies));
    assert_eq!(trial.caveats, [Caveat::OutputDiffersBetweenRuns]);
}

#[test]
fn a_side_that_fails_alone_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let error = try_trial(folder.path(), &costs(1, ""), &costs(2, "fails = 'always'")).err();
    assert!(format!("{:#}", error.unwrap()).contains("exit code 101"));
}

#[test]
fn size_that_buys_no_time_is_objected_to_and_gates_where_a_policy_is_configured() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("twinprof.toml"), "[size]\nfree-growth = 10\n").unwrap();
    let gate = |padding| {
        let larger = costs(50_000, &format!("padding = {padding}"));
        try_trial(folder.path(), &costs(50_000, ""), &larger).unwrap().breaks_size_policy
    };
    assert_eq!([800, 1200].map(gate), [false, true]);
    assert_eq!(
        codes(&trial(&costs(50_000, ""), &costs(50_000, "padding = 5000"))),
        ["size_policy"]
    );
}

#[test]
fn counts_within_what_seeds_can_do_are_no_change() {
    let trial = trial(&costs(50_000, "per_seed = 40"), &costs(50_030, "per_seed = 40"));
    let functions = trial.functions.unwrap();
    assert!(functions.changed.is_empty() && !functions.total.unwrap().verdict.is_change());
}

#[test]
fn notes_written_side_by_side_are_all_kept() {
    let folder = tempfile::tempdir().unwrap();
    let trial = trial(&costs(50_000, ""), &costs(30_000, ""));
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| write_note(&trial, "an idea", folder.path()).unwrap());
        }
    });
    assert_eq!(Ledger::open(folder.path()).unwrap().entries.len(), 8);
}

#[test]
fn a_lucky_layout_is_a_win_only_where_it_is_the_only_one() {
    let (base, lucky) = (costs(50_000, ""), costs(50_000, "luck = -0.03"));
    assert!(!trial(&base, &lucky).backends[0].verdict().is_change());
    let (folder, request) =
        (tempfile::tempdir().unwrap(), Request { uses_layouts: false, ..request() });
    let fooled = try_request(&request, folder.path(), &base, &lucky).unwrap();
    assert!(fooled.backends[0].verdict() == Verdict::Better);
}

#[test]
fn layouts_that_cannot_be_made_or_run_leave_a_verdict_with_a_caveat() {
    for trouble in ["cannot_shuffle = true", "fails = 'shuffled'", "output_varies = 'shuffled'"] {
        let trial = trial(&costs(50_000, ""), &costs(30_000, trouble));
        assert!(trial.backends[0].verdict() == Verdict::Better);
        assert!(pairing(&trial) == Pairing::SharingCore(CORE));
        assert_eq!(codes(&trial), ["one_layout"], "{trouble}");
    }
}

#[test]
fn output_that_may_differ_gets_a_verdict_that_says_so() {
    use twinprof_analysis::render::{Format, Page};
    let (folder, request) =
        (tempfile::tempdir().unwrap(), Request { output_may_differ: true, ..request() });
    let (base, other) = (costs(50_000, "output = 'a'"), costs(30_000, "output = 'b'"));
    let trial = try_request(&request, folder.path(), &base, &other).unwrap();
    let text = trial.render(Format::Text);
    assert!(text.starts_with("FASTER on fake by 20.0%. The outputs differ."), "{text}");
    assert!(!trial.is_void() && codes(&trial) == ["different_output"]);
    write_note(&trial, "round less", folder.path()).unwrap();
    let entry = Ledger::open(folder.path()).unwrap().entries.remove(0);
    assert_eq!(entry.verdict, "better, with another output");
}

use twinprof_analysis::analysis::{Evidence, Gate, OutputCheck, Pairing, Verdict};
use twinprof_measure::project::ledger::Ledger;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{Caveat, MachineFacts};

use super::*;
use crate::backends::fake;

const CORE: usize = 0;

fn costs(parse: u32, more: &str) -> String {
    format!("{more}\ninstructions = {{ 'lib::parse' = {parse}, 'lib::print' = 50_000 }}")
}

fn request() -> Request<'static> {
    Request {
        backends: BackendChoice::One(fake::NAME),
        time: Duration::from_secs(3600),
        core: Some(CORE),
        cases: None,
        share: Default::default(),
        seed: Some(1),
        check: None,
        output_may_differ: false,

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
        source(workload)
    });
    ab(request, &[sources])
}

fn trial(base: &str, other: &str) -> Trial {
    try_trial(tempfile::tempdir().unwrap().path(), base, other).unwrap()
}

fn source(mut workload: Workload) -> Source {
    workload.name = "work".to_owned();
    Source::working_tree(workload)
}

fn only(trial: &Trial) -> &BackendTrial {
    &trial.benchmarks[0].backends[0]
}

fn codes(trial: &Trial) -> Vec<&str> {
    trial.all_caveats().iter().map(Caveat::code).collect()
}

fn pairing(trial: &Trial) -> Pairing {
    only(trial).timed().unwrap().pairing
}

#[test]
fn a_saving_has_its_size_and_its_function() {
    let trial = trial(&costs(50_000, "output = 'a'"), &costs(30_000, "output = 'a'"));
    let time = &only(&trial).timed().unwrap().time;
    assert!(time.verdict == Verdict::Better && (time.change + 0.2).abs() < 0.005);
    assert!(
        pairing(&trial) == Pairing::SharingCore(CORE) && only(&trial).output == OutputCheck::Same
    );
    let changed = &only(&trial).work().unwrap().metrics[0].changed;
    assert_eq!(Vec::from_iter(changed.iter().map(|(name, _)| name)), ["lib::parse"]);
    assert_eq!((changed[0].1.before, changed[0].1.after), (50_000, 30_000));
    assert_eq!((trial.gate(), codes(&trial)), (Gate::Passes, vec![]));
}

#[test]
fn a_loss_fails_the_gate() {
    let trial = trial(&costs(50_000, ""), &costs(60_000, ""));
    assert_eq!(trial.gate(), Gate::Fails("it is slower".to_owned()));
}

#[test]
fn identical_code_is_run_and_is_the_same_only_if_it_does_the_same() {
    let same = trial(&costs(50_000, ""), &costs(50_000, ""));
    assert!(matches!(only(&same).outcome, Outcome::Unchanged(_, Evidence::IdenticalCode)));

    let folder = tempfile::tempdir().unwrap();
    let mut sources =
        [(); 2].map(|()| source(fake::workload(folder.path(), "work", &costs(50_000, ""))));
    sources[1].workload.invocation.given_variables.push(("HIDDEN_FACTOR".into(), "3".into()));
    let tripled = ab(&request(), &[sources]).unwrap();
    assert!(only(&tripled).is_code_identical);
    assert_eq!(tripled.gate(), Gate::Fails("it is slower".to_owned()));
}

#[test]
fn a_side_that_times_out_is_slow_and_is_not_blamed_on_a_shared_file() {
    let hangs = trial(&costs(1, ""), &costs(2, "times_out = 'always'"));
    assert_eq!(hangs.gate(), Gate::Fails("it is slower".to_owned()));
    let too_slow_to_share = trial(&costs(50_000, ""), &costs(60_000, "times_out = 'sharing_core'"));
    assert!(
        too_slow_to_share.caveats[0].to_string().starts_with("The two sides are too slow to share")
    );
}

#[test]
fn a_check_that_fails_is_told_from_one_that_cannot_start() {
    let checked = |command: &str| {
        let request = Request { check: Some(command.to_owned()), ..request() };
        try_request(&request, tempfile::tempdir().unwrap().path(), &costs(2, ""), &costs(1, ""))
    };
    assert_eq!(checked("test -f other.fake").unwrap().unchecked(), 0);
    assert!(checked("exit 101").unwrap().is_void());
    assert!(checked("no-such-program").err().unwrap().to_string().contains("cannot start"));
}

#[test]
fn the_seed_of_the_layouts_is_printed() {
    use twinprof_analysis::render::{Format, Page};
    assert!(trial(&costs(2, ""), &costs(1, "")).render(Format::Text).contains("--seed 1 repeats"));
}

#[test]
fn no_output_is_not_the_same_output() {
    let trial = trial(&costs(50_000, ""), &costs(30_000, ""));
    assert!(trial.unchecked() == 1 && !trial.output_differs());
}

#[test]
fn other_output_is_said_and_not_judged_in_the_ledger() {
    let folder = tempfile::tempdir().unwrap();
    let (base, other) = (costs(50_000, "output = 'a'"), costs(1, "output = 'b'"));
    let trial = try_trial(folder.path(), &base, &other).unwrap();
    assert!(trial.is_void() && codes(&trial) == ["different_output"]);
    write_note(&trial, "skip the work", folder.path()).unwrap();
    let entry = Ledger::open(folder.path()).unwrap().entries.remove(0);
    assert_eq!((&*entry.verdict, &*entry.results[0].verdict), ("output differs", "not judged"));
}

#[test]
fn threads_are_judged_by_wall_time() {
    let trial = trial(&costs(50_000, ""), &costs(50_000, "threads = 4"));
    let change = only(&trial).timed().unwrap().time.change;
    assert!(pairing(&trial) == Pairing::ByWallTime && (change + 0.75).abs() < 0.005);
}

#[test]
fn sides_that_cannot_run_at_once_take_turns() {
    for trouble in ["fails = 'sharing_core'", "output_varies = 'sharing_core'"] {
        let trial = trial(&costs(50_000, trouble), &costs(30_000, trouble));
        assert!(pairing(&trial) == Pairing::Sequential);
        assert!(only(&trial).verdict().unwrap() == Verdict::Better);
        assert_eq!(codes(&trial), ["sides_interfere"]);
    }
}

#[test]
fn output_that_always_varies_is_not_blamed_on_the_other_side() {
    let varies = "output_varies = 'always'";
    let trial = trial(&costs(50_000, varies), &costs(30_000, varies));
    assert_eq!(
        (codes(&trial), trial.unchecked(), trial.gate()),
        (vec!["no_output"], 1, Gate::Passes)
    );
}

#[test]
fn only_a_failure_of_the_second_side_is_the_changes_doing() {
    let fails = costs(2, "fails = 'always'");
    assert_eq!(trial(&costs(1, ""), &fails).gate(), Gate::Fails("it fails".to_owned()));
    assert_eq!(
        trial(&fails, &costs(1, "")).gate(),
        Gate::NotMeasured("it was not measured on fake".to_owned())
    );
}

#[test]
fn size_that_buys_no_time_is_objected_to_and_gates_where_a_policy_is_configured() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("twinprof.toml"), "[size]\nfree-growth = 10\n").unwrap();
    let gate = |padding| {
        let larger = costs(50_000, &format!("padding = {padding}"));
        try_trial(folder.path(), &costs(50_000, ""), &larger).unwrap().gate() != Gate::Passes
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
    let functions = &only(&trial).work().unwrap().metrics[0];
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
    assert!(!only(&trial(&base, &lucky)).verdict().unwrap().is_change());
    let (folder, request) = (tempfile::tempdir().unwrap(), Request { seed: None, ..request() });
    let fooled = try_request(&request, folder.path(), &base, &lucky).unwrap();
    assert!(only(&fooled).verdict().unwrap() == Verdict::Better);
}

#[test]
fn layouts_that_cannot_be_made_or_run_leave_a_verdict_with_a_caveat() {
    for trouble in ["cannot_shuffle = true", "fails = 'shuffled'", "output_varies = 'shuffled'"] {
        let trial = trial(&costs(50_000, ""), &costs(30_000, trouble));
        assert!(only(&trial).verdict().unwrap() == Verdict::Better);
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

use std::fs;

use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_model::profile::Caveat;

use super::*;
use crate::backends::fake;

struct Project(tempfile::TempDir);

impl Project {
    /// With a budget for each of these workloads, of 1,000 instructions.
    fn with_budgets(names: &[&str]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for name in names {
            project.write(name, 1000, "");
            budget(&project.one(name), &Action::Set(Vec::new())).unwrap();
        }
        project
    }

    fn write(&self, name: &str, instructions: u32, more: &str) {
        let costs = format!("{more}\ninstructions = {{ 'lib::parse' = {instructions} }}");
        fake::workload(self.0.path(), name, &costs);
    }

    fn every(&self) -> Wanted {
        let (name, flags, backend, build_variables) = Default::default();
        Wanted {
            name,
            flags,
            backend,
            benches: None,
            share: Default::default(),
            build_variables,
            here: self.0.path().to_owned(),
        }
    }

    fn one(&self, name: &str) -> Wanted {
        let flags = fake::flags(format!("{name}.fake").as_ref());
        Wanted { flags, backend: Some(fake::NAME), ..self.every() }
    }

    fn ceiling(&self, name: &str) -> u64 {
        BudgetFile::open(self.0.path()).unwrap().get(name).unwrap().ceilings["instructions"]
    }

    fn edit_file(&self, edit: impl Fn(String) -> String) {
        let path = self.0.path().join("twinprof-budget.toml");
        fs::write(&path, edit(fs::read_to_string(&path).unwrap())).unwrap();
    }
}

fn run(wanted: &Wanted, action: Action) -> BudgetReports {
    budget(wanted, &action).unwrap()
}

fn accept() -> Action {
    Action::Accept("a reason".to_owned())
}

fn breached(reports: &BudgetReports) -> Vec<(&str, Option<bool>)> {
    let is_breached = |each: &WorkloadBudget| each.report.as_ref().ok().map(|it| it.is_breached);
    reports.each.iter().map(|each| (&*each.workload, is_breached(each))).collect()
}

fn codes(reports: &BudgetReports) -> Vec<&str> {
    reports
        .each
        .iter()
        .flat_map(|each| &each.caveats)
        .map(Caveat::code)
        .filter(|code| *code != "not_covered")
        .collect()
}

#[test]
fn a_ceiling_has_a_hundredth_of_headroom_and_growth_past_it_is_named() {
    let project = Project::with_budgets(&["a"]);
    project.write("a", 1010, "");
    assert!(!run(&project.one("a"), Action::Check).is_breached());
    project.write("a", 1011, "");
    let reports = run(&project.one("a"), Action::Check);
    let grown = &reports.checked().next().unwrap().grown[0];
    assert_eq!((&*grown.function, grown.before, grown.after), ("lib::parse", Some(1000), 1011));
    assert!(reports.is_breached());
}

#[test]
fn a_plain_check_covers_every_budget_and_one_that_cannot_be_built_does_not_pass() {
    let project = Project::with_budgets(&["a", "b", "c"]);
    project.write("b", 2000, "");
    fs::remove_file(project.0.path().join("c.fake")).unwrap();
    let reports = run(&project.every(), Action::Check);
    assert_eq!(breached(&reports), [("a", Some(false)), ("b", Some(true)), ("c", None)]);
    assert!(reports.each[2].why_unchecked().unwrap().to_string().contains("c.fake"));
}

#[test]
fn a_plain_tighten_lowers_every_ceiling_that_it_may() {
    let project = Project::with_budgets(&["a", "b", "c"]);
    project.write("a", 500, "");
    project.write("b", 2000, "");
    project.write("c", 100, "output = 'other'");
    run(&project.every(), Action::Tighten);
    assert_eq!(["a", "b", "c"].map(|name| project.ceiling(name)), [505, 1010, 1010]);
}

#[test]
fn a_budget_is_rebuilt_with_the_flags_and_the_variables_that_it_was_set_with() {
    let project = Project::with_budgets(&[]);
    project.write("a", 1000, "");
    let mut wanted = project.one("a");
    wanted.flags.args = vec!["it's".to_owned()];
    wanted.build_variables.insert("RUSTFLAGS".to_owned(), "-Ca".to_owned());
    run(&wanted, Action::Set(Vec::new()));

    let mut plain = project.every();
    for expected in [vec![], vec!["built_as_set"]] {
        let reports = run(&plain, Action::Check);
        assert_eq!(reports.checked().next().unwrap().standings[0].measured, Some(3000));
        assert_eq!(codes(&reports), expected);
        plain.build_variables.insert("RUSTFLAGS".to_owned(), "-Cb".to_owned());
    }
}

#[test]
fn accepting_keeps_the_build_unless_another_is_given() {
    let project = Project::with_budgets(&[]);
    project.write("a", 1000, "");
    let with_variable = |value: &str| {
        let mut wanted = project.one("a");
        wanted.flags.env = vec![("MODE".to_owned(), value.to_owned())];
        wanted
    };
    let flags = || BudgetFile::open(project.0.path()).unwrap().get("a").unwrap().flags.clone();
    run(&with_variable("x"), Action::Set(Vec::new()));
    project.write("a", 2000, "");
    run(&project.one("a"), accept());
    assert_eq!((project.ceiling("a"), &*flags()), (2020, "--env MODE=x"));

    let error = budget(&with_variable("y"), &Action::Check).err().unwrap();
    assert!(error.to_string().contains("cannot be compared"), "{error}");
    run(&with_variable("y"), accept());
    assert_eq!(flags(), "--env MODE=y");
}

#[test]
fn a_budget_without_rustflags_says_so_until_it_is_accepted() {
    let project = Project::with_budgets(&["a"]);
    project.edit_file(|text| text.replace("rustflags = []\n", "").replace("given =", "# given ="));
    assert_eq!(codes(&run(&project.one("a"), Action::Check)), ["rustflags_not_recorded"]);
    run(&project.one("a"), accept());
    assert_eq!(codes(&run(&project.one("a"), Action::Check)), [""; 0]);
}

#[test]
fn a_ceiling_that_cannot_be_counted_does_not_pass() {
    let project = Project::with_budgets(&["a"]);
    project.edit_file(|text| text + "[workloads.a.function-ceilings]\n'lib::gone' = 5\n");
    let error = budget(&project.one("a"), &Action::Check).err().unwrap();
    assert!(error.to_string().contains("no function of that name ran"), "{error}");
}

#[test]
fn counts_that_vary_get_room_for_that() {
    let project = Project::with_budgets(&[]);
    project.write("a", 1000, "per_seed = 30");
    run(&project.one("a"), Action::Set(Vec::new()));
    assert!(project.ceiling("a") >= 1090);
}

#[test]
fn budgets_accepted_side_by_side_are_all_raised_and_all_in_the_ledger() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let project = &Project::with_budgets(&names);
    names.iter().for_each(|name| project.write(name, 2000, ""));
    std::thread::scope(|scope| {
        for name in names {
            scope.spawn(move || drop(run(&project.one(name), accept())));
        }
    });
    assert_eq!(names.map(|name| project.ceiling(name)), [2020; 6]);
    assert_eq!(Ledger::open(project.0.path()).unwrap().entries.len(), 6);
}

#[test]
fn limits_given_to_a_plain_check_reach_every_workload() {
    let project = Project::with_budgets(&["a"]);
    let timeout = Some(std::time::Duration::from_secs(7));
    let wanted =
        Wanted { flags: WorkloadSpec { timeout, ..Default::default() }, ..project.every() };
    let (file, names) = wanted.every_budget().unwrap().unwrap();
    let (_, subject) = wanted.as_they_were_set([&*names[0]], &file, &Action::Check).remove(0);
    assert_eq!(Some(subject.unwrap().workload.invocation.timeout), timeout);
}

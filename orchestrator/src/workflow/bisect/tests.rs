//! Real repositories, whose module is the fake back end's.

use std::path::Path;
use std::process::Command;

use super::*;
use crate::backends::fake;

struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.git("init --initial-branch main");
        project
    }

    fn folder(&self) -> &Path {
        self.0.path()
    }

    fn git(&self, line: &str) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"])
            .args(line.split(' '));
        twinprof_measure::project::git::forget_hook_variables(
            git.env("GIT_CONFIG_GLOBAL", "/dev/null"),
        );
        let output = git.current_dir(self.folder()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn commit(&self, subject: &str, parse: u32, more: &str) -> String {
        let costs =
            format!("{more}\ninstructions = {{ 'lib::parse' = {parse}, 'lib::print' = 1000 }}");
        fake::workload(self.folder(), "work", &costs);
        self.git("add --all");
        self.git(&format!("commit --allow-empty --message {subject}"));
        self.git("rev-parse HEAD")
    }

    fn bisect(&self, good: &str, bad: &str) -> Result<Bisection> {
        let module = self.folder().join("work.fake");
        let workload = Workload::find(None, fake::flags(&module), self.folder())?;
        let (metric, ends) = (None, [good, bad]);
        bisect(&Request {
            workload: &workload,
            backend: &fake::Fake,
            metric,
            threshold: 0.01,
            ends,
        })
    }
}

#[test]
fn steps_have_their_functions_and_one_among_skipped_commits_is_a_range() {
    let project = Project::new();
    let good = project.commit("first", 1000, "");
    project.commit("small", 1010, "");
    let slower = project.commit("slower", 1500, "output = 'b'");
    let broken = project.commit("broken", 1, "fails = 'always'");
    let mended = project.commit("mended", 3000, "output = 'b'");
    project.commit("last", 3000, "output = 'b'");

    let found = project.bisect(&good, "HEAD").unwrap();
    let [first, second] = &found.steps[..] else { panic!("{} steps", found.steps.len()) };
    assert_eq!((first.commit(), &*first.subject, first.output_changed), (&*slower, "slower", true));
    assert_eq!((first.total.before, first.total.after), (2010, 2500));
    let [(name, change)] = &first.functions[..] else { panic!() };
    assert_eq!((&**name, change.before, change.after), ("lib::parse", 1010, 1500));
    assert_eq!((&second.candidates, second.output_changed), (&vec![broken.clone(), mended], false));
    assert!(
        found.skipped.len() == 1
            && found.skipped[0].0 == broken
            && found.skipped[0].1.contains("101")
    );
    // Only the one that failed is tried again.
    assert_eq!(project.bisect(&good, "HEAD").unwrap().builds, 1);
}

#[test]
fn a_step_at_a_merge_is_followed_into_its_branch() {
    let project = Project::new();
    let good = project.commit("first", 1000, "");
    project.git("checkout -b side");
    let slower = project.commit("slower", 2000, "");
    project.commit("tidy", 2000, "");
    project.git("checkout main");
    project.commit("other", 1000, "");
    project.git("merge side --no-edit");
    let steps = project.bisect(&good, "HEAD").unwrap().steps;
    assert_eq!(Vec::from_iter(steps.iter().map(Step::commit)), [slower]);
    assert_eq!(steps[0].merged_by, Some(project.git("rev-parse HEAD")));
}

#[test]
fn many_small_changes_are_no_step_and_are_said() {
    let project = Project::new();
    let commits = Vec::from_iter((0..5).map(|n| project.commit("creep", 1000 + 15 * n, "")));
    let found = project.bisect(&commits[0], "HEAD").unwrap();
    assert!(found.steps.is_empty());
    assert_eq!(found.gradual_change(), Some(0.03));
}

#[test]
fn each_wrong_pair_of_ends_gets_its_cause() {
    let project = Project::new();
    let root = project.commit("first", 1, "");
    project.git("checkout -b side");
    project.commit("aside", 2, "");
    project.git("checkout main");
    project.commit("second", 3, "");
    let cause =
        |project: &Project, good, bad| format!("{:#}", project.bisect(good, bad).err().unwrap());
    assert!(cause(&project, "nowhere", "HEAD").contains("no revision \"nowhere\""));
    assert!(cause(&project, "HEAD", "HEAD~").contains("name the older one first"));
    assert!(cause(&project, "side", "HEAD").contains(&format!("start from {root:.7}")));

    let shallow = Project(tempfile::tempdir().unwrap());
    shallow.git(&format!(
        "clone --depth 1 --no-single-branch file://{} .",
        project.folder().display()
    ));
    for good in ["HEAD~", "origin/side"] {
        assert!(cause(&shallow, good, "HEAD").contains("git fetch --unshallow"));
    }
}

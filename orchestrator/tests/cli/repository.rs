//! A user's git repository with a small library in it. The benchmarks use this too.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Outcome, Report, Sandbox};

pub fn files_outside_target(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let contents = |path: PathBuf| match path.is_dir() {
        true => files_outside_target(&path),
        false => BTreeMap::from([(path.clone(), fs::read(path).unwrap())]),
    };
    paths.filter(|path| !path.ends_with("target")).flat_map(contents).collect()
}

/// It is the sandbox's `repo`, with twinprof's cache beside it.
pub struct Repository {
    pub sandbox: Sandbox,
    /// Where twinprof is run.
    pub folder: &'static str,
}

impl Repository {
    pub fn new(folder: &'static str) -> Self {
        let repository = Self { sandbox: Sandbox::new(), folder };
        repository.write(".gitignore", "target\n");
        repository.git(&["init", "--initial-branch", "main"]);
        repository
    }

    /// A package `mylib` whose example `run` spends its time in `work`.
    pub fn with_library(folder: &'static str) -> Self {
        let repository = Self::new(folder);
        repository.sandbox.package(
            &format!("repo/{folder}"),
            "mylib",
            "[dev-dependencies]\ntwinprof-shim = SHIM\n",
        );
        repository.set_work(20_000_000, 7);
        repository.write(
            &format!("{folder}/examples/run.rs"),
            "twinprof_shim::workload!(|| mylib::work().to_le_bytes());\n",
        );
        repository
    }

    pub fn set_work(&self, steps: u64, output: u64) {
        let library = format!(
            "use std::hint::black_box;
            #[inline(never)]
            pub fn work() -> u64 {{
                let mut x = 1_u64;
                for _ in 0..black_box({steps}_u64) {{ x = (x ^ (x >> 29)).wrapping_mul(0x2545_f491_4f6c_dd1d); }}
                black_box(Box::new(x));
                {output}
            }}"
        );
        self.write(&format!("{}/src/lib.rs", self.folder), &library);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.sandbox.path("repo").join(name)
    }

    pub fn write(&self, name: &str, contents: &str) {
        self.sandbox.write(&format!("repo/{name}"), contents);
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        assert!(self.read(name).contains(from), "no {from:?} in {name}");
        self.write(name, &self.read(name).replacen(from, to, 1));
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "protocol.file.allow=always",
        ]);
        Outcome::of(
            git.args(arguments).env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(self.path("")),
        )
        .succeeded()
    }

    pub fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message", "work"]);
    }

    pub fn json(&self, line: &str) -> Report {
        self.run(&format!("{line} --format json")).report()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.sandbox.command(line);
        command
            .current_dir(self.path(self.folder))
            .env("XDG_CACHE_HOME", self.sandbox.path("cache"));
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }
}

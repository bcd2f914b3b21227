//! Runs twinprof in a folder of its own and reads its JSON. The benchmarks use this too.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn go_pprof() -> Command {
    let is_installed = Command::new("pprof").arg("-help").output().is_ok();
    let mut command = Command::new(if is_installed { "pprof" } else { "go" });
    command.args(if is_installed { &[][..] } else { &["tool", "pprof"] });
    command
}

pub struct Sandbox(tempfile::TempDir);

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("twinprof test ").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Puts a shell script of this name first on the PATH of [`Self::with_stand_ins`].
    pub fn stand_in(&self, program: &str, script: &str) {
        // A child writes it: a file that this process had open could not be run until every other
        // test's fork had gone on to its exec.
        let install = r#"mkdir -p bin && printf '#!/bin/sh\nPATH=${PATH#*:}\n%s\n' "$2" > "bin/$1" && chmod +x "bin/$1""#;
        Outcome::of(
            Command::new("sh")
                .args(["-c", install, "sh", program, script])
                .current_dir(self.path("")),
        )
        .succeeded();
    }

    pub fn with_stand_ins(&self, line: &str) -> Outcome {
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        Outcome::of(self.command(line).env("PATH", path))
    }

    pub fn refuse_perf_and_samply(&self) {
        self.stand_in("perf", "echo 'Access to performance monitoring is limited.' >&2; exit 255");
        self.stand_in("samply", "echo 'The level is too high.' >&2; exit 1");
    }

    /// A samply that needs no permission: perf records, and the real samply makes its file from
    /// that. Like the real one, it exits with 0 whatever its command does.
    pub fn samply_through_perf(&self) {
        self.stand_in(
            "samply",
            r#"[ "$1 $2 $3 $5 $7" = "record --save-only --rate --output --" ] || exit 2
rate=$4 file=$6; shift 7
perf record -q -N -e cpu-clock -F "$rate" --call-graph dwarf,32000 --user-callchains -o "$file.data" -- "$@"
samply import --save-only --output "$file" "$file.data"
exit 0"#,
        );
    }

    /// Splits `line` at spaces. `@name` stands for the flags that choose one of this repository's
    /// workloads, and `%name` for those that choose a specimen.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_twinprof"));
        command.current_dir(self.0.path()).env_remove("CARGO_TARGET_DIR").env_remove("RUSTFLAGS");
        command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        for word in line.split_whitespace() {
            let flags = match word.split_at(1) {
                ("@", workload) => vec!["-w", workload],
                ("%", specimen) => vec!["-p", "specimens", "--example", specimen],
                _ => {
                    command.arg(word);
                    continue;
                }
            };
            command.args(flags).arg("--manifest-path").arg(repository().join("Cargo.toml"));
        }
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }

    /// The first object that the command prints with `--format json`.
    pub fn json(&self, line: &str) -> Report {
        let (line, arguments) = line.split_once(" -- ").unwrap_or((line, ""));
        self.run(&format!("{line} --format json -- {arguments}")).report()
    }

    /// Writes a package whose manifest ends with `more`. `SHIM` there stands for the shim's path.
    pub fn package(&self, folder: &str, name: &str, more: &str) {
        let shim = format!("{{ path = {:?} }}", repository().join("wasm-shim"));
        let head =
            format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
        self.write(&format!("{folder}/Cargo.toml"), head + &more.replace("SHIM", &shim));
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn report(self) -> Report {
        match serde_json::from_str(&self.succeeded()).unwrap() {
            Value::Array(mut each) => Report(each.remove(0)),
            object => Report(object),
        }
    }
}

/// A summary, a diff, or one comparison of a diff.
pub struct Report(pub Value);

impl Report {
    /// The value at a path such as `runs/0/output`. Indexing would read a missing key as null.
    #[track_caller]
    pub fn at(&self, path: &str) -> &Value {
        let Some(value) = self.0.pointer(&format!("/{path}")) else {
            panic!("no {path} in {}", self.0)
        };
        value
    }

    #[track_caller]
    pub fn number(&self, path: &str) -> f64 {
        self.at(path).as_f64().expect(path)
    }

    #[track_caller]
    pub fn list(&self, key: &str) -> &[Value] {
        self.at(key).as_array().expect(key)
    }

    pub fn named(&self, list: &str, name: &str) -> Option<&Value> {
        self.list(list).iter().find(|item| item["name"] == name)
    }

    /// In `backends`: of a function and its closures, the row with most time on wasm.
    #[track_caller]
    pub fn slowest_within(&self, function: &str) -> &Value {
        let is_within =
            |row: &&Value| row["name"].as_str().unwrap().split("::{").next() == Some(function);
        let rows = self.list("functions").iter().filter(is_within);
        rows.max_by_key(|row| row["wasm"].as_i64()).expect(function)
    }

    /// Panics for a function that is not listed.
    #[track_caller]
    pub fn value(&self, function: &str, column: &str) -> i64 {
        let Some(row) = self.named("functions", function) else {
            panic!("no function {function} in {}", self.0)
        };
        row[column].as_i64().expect(column)
    }

    /// For a function so cheap that no sample may fall in it.
    #[track_caller]
    pub fn value_or_zero(&self, function: &str, column: &str) -> i64 {
        if self.named("functions", function).is_some() { self.value(function, column) } else { 0 }
    }

    /// Checks that `function` is not listed, though `listed` is: an empty report proves nothing.
    #[track_caller]
    pub fn assert_absent(&self, function: &str, listed: &str) {
        assert!(self.named("functions", listed).is_some(), "no {listed} in {}", self.0);
        assert_eq!(self.named("functions", function), None);
    }

    #[track_caller]
    pub fn share(&self, function: &str) -> f64 {
        self.of_total(self.value(function, "charged"))
    }

    #[track_caller]
    pub fn share_or_zero(&self, function: &str) -> f64 {
        self.of_total(self.value_or_zero(function, "charged"))
    }

    #[track_caller]
    pub fn of_total(&self, value: i64) -> f64 {
        assert!(self.number("total") > 0.0, "{}", self.0);
        value as f64 / self.number("total")
    }

    pub fn total_of(&self, metric: &str) -> i64 {
        self.named("metrics", metric).unwrap()["total"].as_i64().unwrap()
    }

    /// By the workload's own clock, which owes nothing to the sampler.
    pub fn phase_share(&self, phase: &str) -> f64 {
        let sum = |time: &dyn Fn(&Value) -> &Value| {
            self.list("runs").iter().map(|run| time(run)["cpu_ns"].as_f64().unwrap()).sum::<f64>()
        };
        assert!(sum(&|run| run) > 0.0, "{}", self.0);
        sum(&|run| &run["phases"][phase]) / sum(&|run| run)
    }

    /// The share of the calibration workload's time that is given to the wrong function.
    pub fn misplaced_share(&self) -> f64 {
        let step = self.phase_share("arithmetic") / 1537.0;
        let truth = [
            ("straight", 512.0 * step),
            ("tiny", step),
            ("looped", 512.0 * step),
            ("inlined_leaf", 384.0 * step),
            ("calls_inlined_leaf", 128.0 * step),
            ("bulk_copy", self.phase_share("copy")),
        ];
        let missing = |&(name, share): &(&str, f64)| {
            share - self.share_or_zero(&format!("calibration::{name}"))
        };
        truth.iter().map(|part| missing(part).max(0.0)).sum()
    }

    pub fn caveat(&self, code: &str) -> Option<&str> {
        self.list("caveats").iter().find(|caveat| caveat["code"] == code)?["message"].as_str()
    }

    pub fn comparison(&self, backend: &str, metric: &str) -> Report {
        let is_wanted = |each: &&Value| each["backend"] == backend && each["metric"] == metric;
        Report(self.list("comparisons").iter().find(is_wanted).unwrap().clone())
    }

    /// The functions of a comparison that are said to have changed, each with its verdict.
    pub fn changes(&self) -> Vec<(&str, &str)> {
        let verdicts = self.list("functions").iter();
        let verdicts =
            verdicts.map(|row| (row["name"].as_str().unwrap(), row["verdict"].as_str().unwrap()));
        verdicts.filter(|(_, verdict)| ["better", "worse"].contains(verdict)).collect()
    }
}

/// Makes root an ordinary user as far as perf is concerned, for this command alone.
pub fn without_perf_privileges(command: &mut Command) -> &mut Command {
    let give_up = || {
        #[cfg(target_os = "linux")]
        for capability in [14, 21, 38] {
            // SAFETY: drops CAP_IPC_LOCK, CAP_SYS_ADMIN or CAP_PERFMON, and touches no memory. It
            // fails harmlessly for a user who has none of them.
            unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) };
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, which is allowed between fork and exec.
    unsafe { command.pre_exec(give_up) }
}

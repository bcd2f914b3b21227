//! Runs a workload in the shell of JavaScriptCore, which is Safari's engine.

mod samples;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use anyhow::Result;
use twinprof_model::system::process::{self, QUICK_PROBE};

use super::javascript::backend::{JavaScriptEngine, of_a_browser};
use super::javascript::programs::{Search, Unusable};
use super::javascript::runner::{Purpose, Runner, Runtime, Session};
use super::javascript::sampling::{Sampled, Sampling};
use super::javascript::ticks;
use crate::capture::launcher::Plan;
use crate::capture::protocol::CHANNEL_VARIABLE;
use crate::project::engine_options::{EngineOption, OptionValue};
use crate::project::invocation::Invocation;

const HOST_FILES: [(&str, &str); 2] =
    [("jsc/host.mjs", include_str!("host.mjs")), ("jsc/globals.mjs", include_str!("globals.mjs"))];

const OPTION: EngineOption = EngineOption {
    name: "jsc-path",
    help: "JavaScriptCore's shell, to run jsc in [default: the one that is installed]",
    value: OptionValue::Program,
    is_for_recording: false,
};

const SEARCH: Search = Search {
    option: OPTION,
    places: &[
        "jsc",
        "/usr/libexec/webkit2gtk-4.1/jsc",
        "/System/Library/Frameworks/JavaScriptCore.framework/Versions/Current/Helpers/jsc",
    ],
    remedy: "Install JavaScriptCore's shell (Debian: `apt install libjavascriptcoregtk-4.0-bin`), or give --jsc-path",
};

pub const JSC: JavaScriptEngine = JavaScriptEngine {
    capabilities: &of_a_browser("jsc", &[OPTION]),
    find,
    known_good: "The shell of WebKitGTK 2.50 is known to work; give one with --jsc-path",
};

struct Shell {
    program: PathBuf,
    version: String,
}

fn find(invocation: &Invocation) -> Result<Rc<dyn Runtime>, Unusable> {
    let program = SEARCH.find(invocation)?;
    let mut command = Command::new(&program);
    command.args(["-e", "print(typeof writeFile)"]).env("LD_DEBUG", "libs");
    let answer = process::probe(&mut command, QUICK_PROBE)
        .ok()
        .filter(|answer| answer.stdout == b"function\n");
    let answer = answer.ok_or_else(|| {
        SEARCH.unusable(format!(
            "{} does not answer as JavaScriptCore's shell does",
            program.display()
        ))
    })?;
    // The shell tells no version. Its library's file has one, and on macOS it comes with the system.
    let loaded = String::from_utf8_lossy(&answer.stderr);
    let mut libraries =
        loaded.lines().filter_map(|line| Some(line.split_once("calling init: ")?.1));
    let library = libraries.find(|path| path.to_lowercase().contains("libjavascriptcore"));
    let version = library.and_then(|path| {
        Some(Path::new(path).canonicalize().ok()?.file_name()?.display().to_string())
    });
    let of_system = || {
        process::answer(Command::new("sw_vers").arg("-productVersion"))
            .map(|version| format!("macOS {version}"))
    };
    Ok(Rc::new(Shell {
        program,
        version: version.or_else(of_system).unwrap_or("version unknown".to_owned()),
    }))
}

impl Runtime for Shell {
    fn name(&self) -> String {
        format!("JavaScriptCore ({})", self.version)
    }

    fn method(&self, _: &Invocation) -> &'static str {
        "its own tiering"
    }

    fn host_files(&self) -> &'static [(&'static str, &'static str)] {
        &HOST_FILES
    }

    fn complete(&self, plan: &mut Plan, runner: &Runner, session: &Session, purpose: &Purpose) {
        // The shell cannot read variables, so it gets the launcher's descriptor as an argument.
        let script = format!("exec \"$@\" \"${{{CHANNEL_VARIABLE}%%:*}}\"");
        let host = runner.host_file(HOST_FILES[0].0);
        plan.program = "/bin/sh".into();
        plan.arguments = ["-c", &script, "sh"].map(OsString::from).into();
        plan.arguments.extend([
            self.program.clone().into(),
            "-m".into(),
            host.into(),
            "--".into(),
            session.plan().into(),
        ]);
        // An unknown option is ignored as a variable, and fatal as a flag. `$vm` has the CPU clock.
        plan.set("JSC_useDollarVM", "1");
        // A hot function is then compiled on the calling thread, so the warm-up leaves nothing to do.
        if !session.is_cold && matches!(purpose, Purpose::Timed | Purpose::Sampled { .. }) {
            plan.set("JSC_useConcurrentJIT", "0");
        }
        if let Purpose::Sampled { hz, .. } = purpose {
            plan.set("JSC_useSamplingProfiler", "1");
            plan.set("JSC_sampleInterval", (1_000_000 / hz).to_string());
            plan.set("JSC_maximumWasmCalleeSizeForInlining", "0");
        }
    }

    fn read_samples(&self, folder: &Path, sampling: &mut Sampling) -> Result<Sampled> {
        Ok(ticks::resolve(
            &samples::read(&folder.join("samples.json")).unwrap_or_default(),
            sampling,
        ))
    }
}

//! Runs the host in a real browser: headless, with no debugger, on its own tiering.
//!
//! A browser takes seconds to start, so one serves all of a command's runs, each in a new page.

mod instance;
mod server;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::{Rc, Weak};

use anyhow::{Context, Result, ensure};
pub use instance::Start;
use instance::{Instance, Visit};
use twinprof_model::system::process;

use super::programs::{Search, Unusable};
use super::runner::{Purpose, Runner, Runtime, Session, transcript};
use super::sampling::{Sampled, Sampling};
use super::ticks::{self, Frame, Tick};
use crate::capture::launcher::{Ending, Plan, RunReport};
use crate::project::invocation::Invocation;

const HOST: (&str, &str) = ("javascript/browser/host.mjs", include_str!("host.mjs"));
const SAMPLES: &str = "samples.json";
/// A plan gives the rate of sampling in this variable.
const HZ: &str = "hz";
/// The name of the mark that host.mjs sets.
pub const MARK: &str = "twinprof";

/// What is particular to one browser.
pub struct Kind {
    pub search: Search,
    pub configure: fn(&mut Command, &Start) -> Result<()>,
    /// Reads the samples of the thread that set the mark.
    pub read_ticks: fn(&[u8]) -> Result<Vec<Tick>>,
}

struct Browser {
    kind: &'static Kind,
    program: PathBuf,
    version: String,
    instance: RefCell<Option<Instance>>,
}

thread_local! {
    /// The browsers that some build is loaded in, by their programs.
    static IN_USE: RefCell<HashMap<PathBuf, Weak<Browser>>> = RefCell::default();
}

impl Kind {
    pub fn find(&'static self, invocation: &Invocation) -> Result<Rc<dyn Runtime>, Unusable> {
        let program = self.search.find(invocation)?;
        if let Some(browser) = IN_USE.with_borrow(|browsers| browsers.get(&program)?.upgrade()) {
            return Ok(browser);
        }
        let answer = process::answer(Command::new(&program).arg("--version")).unwrap_or_default();
        let words: Vec<&str> = answer.split_whitespace().collect();
        let number =
            words.iter().position(|word| word.starts_with(|sign: char| sign.is_ascii_digit()));
        let no_browser =
            || self.search.unusable(format!("{} does not tell its version", program.display()));
        let version = words[..=number.ok_or_else(no_browser)?].join(" ");
        let browser = Rc::new(Browser {
            kind: self,
            program: program.clone(),
            version,
            instance: RefCell::default(),
        });
        IN_USE.with_borrow_mut(|browsers| browsers.insert(program, Rc::downgrade(&browser)));
        Ok(browser)
    }
}

impl Runtime for Browser {
    fn name(&self) -> String {
        self.version.clone()
    }

    fn method(&self, _: &Invocation) -> &'static str {
        "its own tiering, wall time"
    }

    fn host_files(&self) -> &'static [(&'static str, &'static str)] {
        &[HOST]
    }

    /// The plan's program is the host. Its arguments are the host's plan, and the folders to serve.
    fn complete(&self, plan: &mut Plan, runner: &Runner, session: &Session, purpose: &Purpose) {
        let Invocation { script, folder, preopens, .. } = &runner.invocation;
        let of_script =
            script.iter().flat_map(|script| script.parent().into_iter().chain([&**folder]));
        let folders = of_script.chain(preopens.iter().map(|preopen| &*preopen.host));
        plan.program = runner.host_file(HOST.0).into();
        plan.arguments = vec![session.plan().into(), runner.scratch.path().into()];
        plan.arguments.extend(folders.map(Into::into));
        if let Purpose::Sampled { hz, .. } = purpose {
            plan.set(HZ, hz.to_string());
        }
    }

    fn launch(&self, plans: Vec<Plan>) -> Result<Vec<RunReport>> {
        let run = |plan: &Plan| {
            let start = || Instance::start(&self.program, self.kind.configure, None);
            let mut instance = self.instance.take().map_or_else(start, Ok)?;
            let report = visit(&mut instance, plan)?;
            self.instance.replace(Some(instance).filter(|_| report.ending != Ending::TimedOut));
            Ok(report)
        };
        plans.iter().map(run).collect()
    }

    /// A sampler runs from a browser's start to its end, so this takes a browser of its own.
    fn launch_sampled(&self, plan: Plan) -> Result<RunReport> {
        let hz = plan
            .variable(HZ)
            .and_then(|hz| hz.to_str()?.parse().ok())
            .context("the plan has no rate")?;
        let samples = Path::new(&plan.arguments[0]).with_file_name(SAMPLES);
        let mut instance =
            Instance::start(&self.program, self.kind.configure, Some((hz, &samples)))?;
        let report = visit(&mut instance, &plan)?;
        if report.ending != Ending::TimedOut {
            instance.close()?;
        }
        Ok(report)
    }

    fn read_samples(&self, folder: &Path, sampling: &mut Sampling) -> Result<Sampled> {
        let file = fs::read(folder.join(SAMPLES)).ok();
        let ticks = file.and_then(|file| (self.kind.read_ticks)(&file).ok());
        Ok(ticks::resolve(&ticks.unwrap_or_default(), sampling))
    }
}

fn visit(instance: &mut Instance, plan: &Plan) -> Result<RunReport> {
    ensure!(
        plan.followed_from.is_none(),
        "a page's resources cannot be followed; use the back end v8"
    );
    ensure!(plan.core.is_none(), "a browser cannot be kept on one core; leave out --pin");
    let paths: Vec<PathBuf> = plan.arguments.iter().map(Into::into).collect();
    let (host, folder) = (plan.program.as_ref(), paths[0].with_file_name(""));
    let ending = instance.visit(&Visit {
        host,
        plan: &paths[0],
        folders: &paths[1..],
        timeout: plan.timeout,
    })?;
    let (timeline, outcome) = transcript(&folder, 1).unwrap_or_default();
    let stderr_tail = fs::read_to_string(folder.join("console")).unwrap_or_default();
    Ok(RunReport { ending, timeline, outcome, stderr_tail, ..RunReport::default() })
}

/// Makes the frame of a function at a URL, or of the engine's own if the server did not serve that.
pub fn js_frame(name: &str, url: &str, line: u32) -> Frame {
    match url.split_once(&format!("/{}/", server::FILES)) {
        Some((_, path)) => {
            Frame::Js(name.to_owned(), format!("/{}:{line}:0", server::decoded(path)))
        }
        None => Frame::Engine(name.to_owned()),
    }
}

//! Follows the resources of a workload, a command or a running process.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::Pid;
use twinprof_analysis::analysis::Resources;
use twinprof_analysis::render;
use twinprof_measure::capture::backend::{PreparedRun, Role};
use twinprof_measure::capture::following::{GAUGE_VARIABLE, follow};
use twinprof_measure::capture::launcher::{self, Ending, Plan, RunReport};
use twinprof_measure::project::source::Source;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{BackendName, CaveatKind, History};
use twinprof_model::system::failure::{brief, run_failure};
use twinprof_model::system::scratch::Scratch;
use twinprof_model::system::status::Countdown;
use twinprof_model::system::text::shell_words;
use twinprof_model::system::{say, step};
use twinprof_platform::{Os, System};

use super::outputs::{ensure_safe, write_one};
use crate::workflow::choice::one_backend;
use crate::workflow::prepare::{CountAllocations, Work, prepare_on};

pub enum Subject {
    Workload(Box<Workload>, Option<BackendName>),
    /// A program, and its arguments.
    Command(Vec<String>),
    Process(Pid),
}

pub struct Request<'a> {
    pub settle: Duration,
    pub length: Duration,
    /// For a page of plots.
    pub output: Option<&'a Path>,
}

/// With the failure of a workload, which does not lose what was seen before it.
pub fn resources(subject: Subject, request: &Request) -> Result<(Resources, Result<()>)> {
    ensure!(
        matches!(Os::held(rustix::process::getpid()), Ok(Some(_))),
        "this system does not tell what a process holds; resources takes macOS, or Linux 4.14 with /proc"
    );
    if let Some(output) = request.output {
        let is_page = output.extension().is_some_and(|it| it == "html" || it == "htm");
        ensure!(is_page, "-o writes a page of plots; end its name in .html");
        ensure_safe([output], &[])?;
        twinprof_model::system::files::PendingFile::create(output)?;
    }
    let is_workload = matches!(subject, Subject::Workload(..));
    let (name, history, outcome) = match subject {
        Subject::Process(pid) => request.of_process(pid)?,
        Subject::Command(words) => request.of_command(&words)?,
        Subject::Workload(workload, backend) => request.of_workload(*workload, backend)?,
    };
    if history.moments.len() < 2 {
        outcome?;
        match history.refusal {
            Some(why) => bail!(
                "{name} may not be read ({why}): it is another user's, or privileged. Run twinprof as that user, or as root"
            ),
            None if !history.has_ended => {
                bail!("that is too short to see anything; raise --seconds")
            }
            None if request.settle.is_zero() => {
                return Err(run_failure!(
                    "{name} ended before it could be read twice after its start-up, 10 ms apart; \
                     give it more work"
                ));
            }
            None => return Err(run_failure!("{name} ended before --settle was over; lower that")),
        }
    }
    let mut found = Resources::new(name, &history);
    let no_pss =
        |what| CaveatKind::NoPss.says(format!("This system has no PSS: that row is {what}."));
    found.caveats.extend(Os::IN_PLACE_OF_PSS.map(no_pss));
    let note = |error| CaveatKind::EndedBadly.says(format!("It ended badly: {}", brief(error)));
    found.caveats.extend(outcome.as_ref().err().map(note));
    if let Some(output) = request.output {
        write_one(output, &[], |out| Ok(out.write_all(render::plots(&found).as_bytes())?))?;
        say(format_args!("Wrote {}", output.display()));
    }
    Ok((found, if is_workload { outcome } else { Ok(()) }))
}

type Followed = (String, History, Result<()>);

impl Request<'_> {
    fn in_all(&self) -> Duration {
        self.settle.saturating_add(self.length)
    }

    fn announce(&self, name: &str) -> Countdown {
        let countdown = Countdown::of(self.in_all());
        step(format_args!("{name} · following"));
        countdown
    }

    fn of_process(&self, pid: Pid) -> Result<Followed> {
        let id = pid.as_raw_pid();
        let name = Os::name(pid).with_context(|| format!("there is no process {id}"))?;
        let name = format!("{name} (process {id})");
        ensure!(
            !matches!(Os::held(pid), Ok(None)),
            "{name} has ended, or is a thread or the kernel's; give the id of a running process"
        );
        let _countdown = self.announce(&name);
        Ok((name, follow(pid, self.settle, self.length, None), Ok(())))
    }

    fn of_command(&self, words: &[String]) -> Result<Followed> {
        let (program, path) = (&words[0], std::env::var_os("PATH").unwrap_or_default());
        let folders = if program.contains('/') {
            vec![".".into()]
        } else {
            std::env::split_paths(&path).collect()
        };
        ensure!(
            folders.iter().any(|it| it.join(program).is_file()),
            "there is no program {program}"
        );
        let arguments = words[1..].iter().map(Into::into).collect();
        let plan =
            Plan { arguments, is_workload: false, ..Plan::new(program.as_ref(), self.in_all()) };
        let name = shell_words(words);
        let (history, report) = self.launch(&name, plan)?;
        let outcome = match report.map(|it| (it.ending, it.last_words(None))) {
            Some((Ending::Exited(code @ 1..), words)) => {
                Err(run_failure!("{program} failed with exit code {code}\n{words}"))
            }
            Some((Ending::Signalled(signal), words)) => {
                Err(run_failure!("{program} was ended by signal {signal}\n{words}"))
            }
            _ => Ok(()),
        };
        Ok((name, history, outcome))
    }

    fn of_workload(&self, mut workload: Workload, named: Option<BackendName>) -> Result<Followed> {
        let backend = one_backend(named, Role::Following, &workload)?;
        // This command has a limit of its own, which an engine's must not cut short.
        workload.invocation.timeout = self.in_all().saturating_add(Duration::from_secs(600));
        let source = Source::working_tree(workload);
        let prepared = prepare_on(&source, backend, CountAllocations::Nowhere)?;
        let loaded = Work::choose(&prepared, 2e9 * self.in_all().as_secs_f64())?
            .load(&prepared, backend.name())?;
        let (PreparedRun { mut plan, finish }, start_up) = loaded.runnable.prepare_to_follow()?;
        let scratch = Scratch::new()?;
        plan.set(GAUGE_VARIABLE, scratch.file("gauge"));
        let name = format!("{} · {}", source.workload.name, backend.name());
        let (history, report) =
            Request { settle: self.settle.max(start_up), ..*self }.launch(&name, plan)?;
        let check =
            |report: RunReport| report.check(self.in_all()).and_then(|()| finish(report).map(drop));
        Ok((name, history, report.map_or(Ok(()), check)))
    }

    /// There is no report if it was still running when the time was over, and so was ended.
    fn launch(&self, name: &str, plan: Plan) -> Result<(History, Option<RunReport>)> {
        let _countdown = self.announce(name);
        let plan = Plan {
            timeout: self.in_all(),
            grace: Duration::ZERO,
            followed_from: Some(self.settle),
            ..plan
        };
        let mut report = launcher::run_together(vec![plan])?.remove(0);
        let has_ended = report.ending != Ending::TimedOut;
        let history = History { has_ended, ..report.history.take().unwrap_or_default() };
        Ok((history, has_ended.then_some(report)))
    }
}

//! A browser that is running, in a new profile, with a page that waits for a run.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use serde_json::json;
use twinprof_model::system::exchange::read_json;
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::interrupt::Guard;
use twinprof_model::system::process;
use twinprof_model::system::scratch::Scratch;

use super::server::{FILES, Request, Server};
use crate::capture::launcher::Ending;

/// How long a browser may take to start, to load the page, or to write its samples and end.
const PATIENCE: Duration = Duration::from_secs(90);
/// How often it is checked that the browser and its page are still there.
const CHECK_EVERY: Duration = Duration::from_millis(250);
const SHOWN_LOG_LINES: usize = 5;

/// What a browser's command line is made from.
pub struct Start<'a> {
    /// An empty folder for its profile.
    pub profile: &'a Path,
    pub url: &'a str,
    /// The port on loopback of a proxy that refuses everything.
    pub proxy_port: u16,
    /// The rate at which to sample, and the file that gets the samples when the browser ends.
    pub sampling: Option<(u32, &'a Path)>,
}

/// One run of the host in a new page.
pub struct Visit<'a> {
    pub host: &'a Path,
    /// The file with the host's plan. Its results are stored beside it.
    pub plan: &'a Path,
    /// The folders whose files the page may read.
    pub folders: &'a [PathBuf],
    pub timeout: Duration,
}

pub struct Instance {
    process: Child,
    _guard: Guard,
    server: Server,
    /// The page's request for its next run.
    waiting: Option<Request>,
    home: Scratch,
}

impl Instance {
    pub fn start(
        program: &Path,
        configure: fn(&mut Command, &Start) -> Result<()>,
        sampling: Option<(u32, &Path)>,
    ) -> Result<Self> {
        let (home, server) = (Scratch::new()?, Server::start()?);
        let (profile, url) = (home.file("profile"), format!("{}page.html", server.root));
        fs::create_dir(&profile)?;
        let mut command = Command::new(program);
        configure(
            &mut command,
            &Start { profile: &profile, url: &url, proxy_port: server.address.port(), sampling },
        )?;
        // A browser also writes caches and crash reports outside its profile.
        for variable in ["HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
            command.env(variable, home.path());
        }
        let log = File::create(home.file("log"))?;
        let (process, _guard) = process::start(command.stdout(log.try_clone()?).stderr(log))
            .with_context(|| format!("cannot start {}", program.display()))?;
        let mut instance = Self { process, _guard, server, waiting: None, home };
        if instance.serve(None, PATIENCE)? == Ending::TimedOut {
            bail!(
                "{} opened no page in {} s\n{}",
                program.display(),
                PATIENCE.as_secs(),
                instance.last_words()
            );
        }
        Ok(instance)
    }

    /// After an error or a time-out, the instance can make no other visit.
    pub fn visit(&mut self, visit: &Visit) -> Result<Ending> {
        let files = format!("{}{FILES}", self.server.root);
        let host = percent_encoding::percent_encode(
            visit.host.as_os_str().as_encoded_bytes(),
            percent_encoding::NON_ALPHANUMERIC,
        );
        let host = files.clone()
            + &host.to_string().replace("%2F", "/").replace("%2D", "-").replace("%2E", ".");
        let job = json!({"host": host, "files": files, "plan": read_json::<serde_json::Value>(visit.plan)?});
        self.waiting.take().context("the browser has no page")?.answer(job.to_string().as_bytes());
        self.serve(Some(visit), visit.timeout)
    }

    /// Answers the page until it has been loaded anew, so that nothing else is timed beside that.
    fn serve(&mut self, visit: Option<&Visit>, timeout: Duration) -> Result<Ending> {
        let (started, mut lifeline, mut has_reported) = (Instant::now(), None::<Request>, false);
        while started.elapsed()
            < if has_reported { timeout.saturating_add(PATIENCE) } else { timeout }
        {
            let Ok(request) = self.server.requests.recv_timeout(CHECK_EVERY) else {
                if self.has_ended()
                    || !has_reported && lifeline.as_ref().is_some_and(Request::is_abandoned)
                {
                    return Err(run_failure!(
                        "the browser or its page crashed\n{}",
                        self.last_words()
                    ));
                }
                continue;
            };
            let result = request.path.strip_prefix("result/").filter(|name| !name.contains('/'));
            match (&*request.path, result, visit) {
                ("page.html", ..) => request.answer(include_bytes!("page.html")),
                ("page.mjs", ..) => request.answer(include_bytes!("page.mjs")),
                ("alive", ..) => lifeline = Some(request),
                ("next", ..) => {
                    self.waiting = Some(request);
                    return Ok(Ending::default());
                }
                (_, Some(name), Some(visit)) => {
                    fs::write(visit.plan.with_file_name(name), &request.body)?;
                    has_reported |= name == "report.json";
                    request.answer(b"");
                }
                _ => request.answer_from(visit.map_or(&[], |visit| visit.folders)),
            }
        }
        Ok(Ending::TimedOut)
    }

    /// Lets the browser end by itself, which is when it writes its samples.
    pub fn close(mut self) -> Result<()> {
        self.waiting.take().context("the browser has no page")?.answer(b"null");
        let started = Instant::now();
        while !self.has_ended() {
            if started.elapsed() > PATIENCE {
                bail!(
                    "the browser did not end, and so wrote no samples; `--sampler none` only times"
                );
            }
            std::thread::sleep(CHECK_EVERY / 10);
        }
        Ok(())
    }

    /// The process is not reaped, so that its group's id stays its own.
    fn has_ended(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(WaitId::Pid(Pid::from_child(&self.process)), options), Ok(None))
    }

    fn last_words(&self) -> String {
        let log = fs::read(self.home.file("log")).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<&str> = log.lines().filter(|line| !line.contains("dbus")).collect();
        lines[lines.len().saturating_sub(SHOWN_LOG_LINES)..].join("\n")
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        let _ = self.process.wait();
    }
}

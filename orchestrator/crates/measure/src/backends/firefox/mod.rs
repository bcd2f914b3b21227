//! Runs a workload in Firefox.

use std::fs;
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result};
use twinprof_formats::formats::firefox::gecko::{Location, Process, Sample};

use super::javascript::backend::{JavaScriptEngine, of_a_browser};
use super::javascript::browser::{Kind, MARK, Start, js_frame};
use super::javascript::programs::Search;
use super::javascript::ticks::{Frame, Tick};
use crate::project::engine_options::{EngineOption, OptionValue};

const OPTION: EngineOption = EngineOption {
    name: "firefox-path",
    help: "The Firefox to run firefox in [default: the one that is installed]",
    value: OptionValue::Program,
    is_for_recording: false,
};

const KIND: Kind = Kind {
    search: Search {
        option: OPTION,
        places: &["firefox", "firefox-esr", "/Applications/Firefox.app/Contents/MacOS/firefox"],
        remedy: "Install Firefox (Debian: `apt install firefox-esr`), or give --firefox-path",
    },
    configure,
    read_ticks,
};

pub const FIREFOX: JavaScriptEngine = JavaScriptEngine {
    capabilities: &of_a_browser("firefox", &[OPTION]),
    find: |invocation| KIND.find(invocation),
    known_good: "Firefox 153 is known to work, if it is no Snap, which cannot read a temporary profile; give one with --firefox-path",
};

/// The profiler's buffer has room for this many entries of 8 bytes, which is minutes of samples.
const PROFILER_ENTRIES: u32 = 1 << 26;

fn configure(command: &mut Command, start: &Start) -> Result<()> {
    let mut settings = include_str!("user.prefs").to_owned();
    let mut set =
        |name: &str, value: &str| settings += &format!("user_pref(\"{name}\", {value});\n");
    set("network.proxy.http_port", &start.proxy_port.to_string());
    set("network.proxy.ssl_port", &start.proxy_port.to_string());
    if let Some((hz, file)) = start.sampling {
        set("javascript.options.wasm_direct_inlining", "false");
        set("javascript.options.wasm_call_ref_inlining", "false");
        command.env("MOZ_PROFILER_STARTUP", "1").env("MOZ_PROFILER_SHUTDOWN", file);
        command
            .env("MOZ_PROFILER_STARTUP_FEATURES", "js")
            .env("MOZ_PROFILER_STARTUP_FILTERS", "GeckoMain");
        command.env("MOZ_PROFILER_STARTUP_INTERVAL", (1e3 / f64::from(hz)).to_string());
        command.env("MOZ_PROFILER_STARTUP_ENTRIES", PROFILER_ENTRIES.to_string());
    }
    fs::write(start.profile.join("user.js"), settings)?;
    command.args(["--headless", "--no-remote", "--profile"]).arg(start.profile).arg(start.url);
    command.env("MOZ_CRASHREPORTER_DISABLE", "1");
    Ok(())
}

fn read_ticks(json: &[u8]) -> Result<Vec<Tick>> {
    let process = Process::parse(json)?;
    let marked =
        process.threads().into_iter().find_map(|thread| Some((thread, thread.time_of_mark(MARK)?)));
    let (thread, mark_ms) = marked.context("no thread has the mark")?;
    let frames: Vec<_> = thread.locations().map(|location| frame(&location).map(Rc::new)).collect();
    let tick = |sample: Sample| {
        let stack =
            thread.stack(sample.stack)?.into_iter().filter_map(|index| frames.get(index)?.clone());
        Ok(Tick {
            after_mark_ns: (1e6 * (sample.time_ms - mark_ms)) as i64,
            frames: Some(stack.collect()),
        })
    };
    thread.samples().map(tick).collect()
}

/// Leaves out the frames that every stack has: a bare address at its leaf, and the event loop.
fn frame(Location { name, url, line }: &Location) -> Option<Frame> {
    const EVENT_LOOP: [&str; 3] = ["0x", "(root)", "XRE_InitChildProcess"];
    Frame::of_wasm(name, None).or_else(|| match *name {
        _ if EVENT_LOOP.iter().any(|start| name.starts_with(start)) => None,
        "PollWrapper" => Some(Frame::Engine("idle".to_owned())),
        _ if name.contains("GCRuntime") || name.contains("Nursery::collect") => {
            Some(Frame::CollectingGarbage)
        }
        _ => Some(js_frame(name, url, *line)),
    })
}

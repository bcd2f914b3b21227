//! Runs a workload in Chromium or Chrome.

mod trace;

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use super::javascript::backend::{JavaScriptEngine, of_a_browser};
use super::javascript::browser::{Kind, Start};
use super::javascript::programs::Search;
use crate::project::engine_options::{EngineOption, OptionValue};

const OPTION: EngineOption = EngineOption {
    name: "chromium-path",
    help: "The Chromium or Chrome to run chromium in [default: the one that is installed]",
    value: OptionValue::Program,
    is_for_recording: false,
};

const KIND: Kind = Kind {
    search: Search {
        option: OPTION,
        places: &[
            "chromium",
            "chromium-browser",
            "google-chrome",
            "google-chrome-stable",
            "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
            "/Applications/Chromium.app/Contents/MacOS/Chromium",
        ],
        remedy: "Install Chromium or Chrome (Debian: `apt install chromium`), or give --chromium-path",
    },
    configure,
    read_ticks: trace::read,
};

pub const CHROMIUM: JavaScriptEngine = JavaScriptEngine {
    capabilities: &of_a_browser("chromium", &[OPTION]),
    find: |invocation| KIND.find(invocation),
    known_good: "Chromium 156 is known to work; give one with --chromium-path",
};

const FLAGS: [&str; 13] = [
    "--headless",
    "--no-first-run",
    // These keep its own background work from taking time from the run.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-quic",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-hang-monitor",
    "--disable-renderer-backgrounding",
    // These keep it away from the user's keys.
    "--password-store=basic",
    "--use-mock-keychain",
    // The host compiles without waiting, as in every engine, which Chromium limits to 8 MB.
    "--enable-features=WebAssemblyUnlimitedSyncCompilation",
];

fn configure(command: &mut Command, start: &Start) -> Result<()> {
    let with_path =
        |flag: &str, path| OsString::from_iter([flag.as_ref(), std::path::Path::as_os_str(path)]);
    command.args(FLAGS).arg(with_path("--user-data-dir=", start.profile));
    command.arg(format!("--proxy-server=127.0.0.1:{}", start.proxy_port));
    command.arg(format!("--proxy-bypass-list=<-loopback>;127.0.0.1:{}", start.proxy_port));
    // Chromium's sandbox does not start as root.
    command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    if let Some((hz, file)) = start.sampling {
        // V8's own log could not be written from inside the sandbox, and a trace can.
        command.args([
            "--trace-startup=-*,disabled-by-default-v8.cpu_profiler,blink.user_timing",
            "--trace-startup-format=json",
            "--trace-startup-duration=0",
        ]);
        command.arg(with_path("--trace-startup-file=", file));
        command.arg(format!(
            "--js-flags=--no-wasm-inlining --cpu-profiler-sampling-interval={}",
            1_000_000 / hz
        ));
    }
    command.arg(start.url);
    Ok(())
}

//! Puts what the host reports of a failed run into words.

use twinprof_formats::symbols::WasmSymbols;
use twinprof_model::system::failure;

use super::js_names::{self, Author};
use super::wire::{Cause, Failure, Frame};
use crate::backends::wasm_entry::STARTS_A_THREAD;
use crate::backends::wasm_stack::{self, is_panic_machinery};
use crate::capture::backend::Unsupported;
use crate::capture::launcher::EXITED_EARLY;
use crate::project::invocation::Invocation;

/// Each engine's words for the trap that ends a panic begin with this.
const UNREACHABLE: &str = "unreachable";
const LACKS_AN_EXPORT: [&str; 2] = [" is not a function", " is not a constructor"];
const BROWSER_GLOBALS: [&str; 24] = [
    "window",
    "Window",
    "self",
    "document",
    "Document",
    "navigator",
    "location",
    "history",
    "alert",
    "localStorage",
    "sessionStorage",
    "indexedDB",
    "caches",
    "requestAnimationFrame",
    "matchMedia",
    "XMLHttpRequest",
    "FileReader",
    "DOMParser",
    "Image",
    "ImageData",
    "Path2D",
    "OffscreenCanvas",
    "AudioContext",
    "Worker",
];
const BROWSER_PREFIXES: [&str; 7] = ["HTML", "SVG", "CSS", "IDB", "WebGL", "GPU", "Canvas"];

/// A failure, and all that is known of it.
pub struct FailureReport<'a> {
    pub failure: Failure,
    /// The end of stderr, with the panic's message.
    pub last_words: String,
    pub missing_global: Option<String>,
    pub invocation: &'a Invocation,
}

impl FailureReport<'_> {
    /// Describes the failure as an error. `symbols` must be for the exact module that ran.
    pub fn to_error(&self, symbols: Option<&mut WasmSymbols>) -> anyhow::Error {
        let failure = failure::Failure::new(failure::FailureKind::Run, self.message(symbols));
        let error = anyhow::Error::from(failure.with_summary(self.failure.message.as_deref()));
        let missing = match &self.failure.cause {
            Cause::MissingGlobal { name } => Some(name),
            _ => self.missing_global.as_ref(),
        };
        // A group of back ends goes on without one that has no DOM.
        if missing.is_some_and(|name| is_browsers(name)) {
            error.context(Unsupported)
        } else {
            error
        }
    }

    fn message(&self, symbols: Option<&mut WasmSymbols>) -> String {
        let frames = self.frames(symbols);
        let missing = match (&self.failure.cause, &self.missing_global) {
            (Cause::Trap { .. } | Cause::Threw { .. }, Some(name)) if is_browsers(name) => {
                format!("Before that, it {}.", missing_global(name))
            }
            _ => String::new(),
        };
        let stack = wasm_stack::text("stack", frames.iter().cloned());
        let parts = [self.cause(&frames), self.last_words.clone(), missing, stack];
        let parts = parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty());
        Vec::from_iter(parts).join("\n")
    }

    fn cause(&self, frames: &[(String, String)]) -> String {
        let script = self.invocation.script.as_ref().map(|script| script.display().to_string());
        let subject = script.map_or("the workload".to_owned(), |path| format!("the script {path}"));
        let ran_out = frames.iter().any(|(name, _)| name.ends_with("handle_alloc_error"));
        let predicate = match &self.failure.cause {
            Cause::Trap { .. } if ran_out => format!(
                "failed: its memory grew past the limit of {} MiB; if it needs more, raise --max-memory",
                self.invocation.max_memory_bytes >> 20
            ),
            Cause::Trap { text } if text.to_lowercase().starts_with(UNREACHABLE) => {
                if self.failure.message.is_some()
                    || frames.iter().any(|(name, _)| is_panic_machinery(name))
                {
                    if self.invocation.script.is_some() {
                        "called Rust, which panicked"
                    } else {
                        "panicked"
                    }
                    .to_owned()
                } else {
                    "stopped at a wasm trap: unreachable".to_owned()
                }
            }
            Cause::Trap { text } => format!("stopped at a wasm trap: {text}"),
            Cause::Threw { text } if LACKS_AN_EXPORT.iter().any(|words| text.contains(words)) => {
                format!("failed: {text}. If that export is behind a cargo feature, give --features")
            }
            Cause::Threw { text } => format!("failed: {text}"),
            Cause::Unloadable { text } => {
                format!("has a module that this engine cannot run: {text}")
            }
            Cause::MissingImport { name } if name.contains("wbindgen") || name.contains("wbg") => {
                format!(
                    "needs the import {name}, which is wasm-bindgen's. Call the package from a script \
                 (-p PACKAGE --script FILE.mjs), or pass --stub-imports to make it return zeros"
                )
            }
            Cause::MissingImport { name } if name.contains(".pthread_") => {
                STARTS_A_THREAD.to_owned()
            }
            Cause::MissingImport { name } => format!(
                "needs the import {name}, which twinprof does not provide. Keep it out of the \
                 workload, or pass --stub-imports to make it return zeros"
            ),
            Cause::MissingGlobal { name } if is_browsers(name) => missing_global(name),
            Cause::MissingGlobal { name } => {
                format!("failed: ReferenceError: {name} is not defined")
            }
            Cause::Exited { status: 0 } => EXITED_EARLY.to_owned(),
            Cause::Exited { status } => format!("failed with exit code {status}"),
            Cause::NoDefaultExport => "has no default export that is a function; write \
                `export default (pkg, { setup, phase }) => { … }`"
                .to_owned(),
            Cause::NeverSettled => "never settled: it waits for a promise, and nothing is left \
                that could resolve it"
                .to_owned(),
            Cause::ReturnedAHandle => "returned an object that lives in the package's memory; \
                return a string, bytes or plain data, which can be compared between runs"
                .to_owned(),
        };
        format!("{subject} {predicate}")
    }

    /// Returns each frame's name and place.
    fn frames(&self, mut symbols: Option<&mut WasmSymbols>) -> Vec<(String, String)> {
        let place =
            |file: &str, line| if line == 0 { String::new() } else { format!(" at {file}:{line}") };
        let mut frames = Vec::new();
        for frame in &self.failure.stack {
            match (frame, &mut symbols) {
                (Frame::Wasm { function, offset }, Some(symbols)) => {
                    for inlined in symbols.frames(*function, Some(*offset)) {
                        frames.push((
                            inlined.function.name.clone(),
                            place(&inlined.function.file, inlined.line),
                        ));
                    }
                }
                (Frame::Wasm { .. }, None) => {}
                (Frame::Js { name, file, line }, _) => match Author::of(file) {
                    Author::User => {
                        frames.push((js_names::function(name, Author::User), place(file, *line)))
                    }
                    Author::Bindgen => {
                        frames.push((js_names::function(name, Author::Bindgen), String::new()))
                    }
                    Author::Twinprof | Author::Runtime => {}
                },
            }
        }
        frames
    }
}

fn is_browsers(name: &str) -> bool {
    BROWSER_GLOBALS.contains(&name) || BROWSER_PREFIXES.iter().any(|start| name.starts_with(start))
}

fn missing_global(name: &str) -> String {
    format!(
        "needs the browser's `{name}`, which this runtime lacks. Run it on the back end chromium or firefox, or have \
         the script set a stand-in as globalThis.{name}"
    )
}

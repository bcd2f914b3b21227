//! Runs a command component under WASI 0.2.

use anyhow::{Result, bail, ensure};
use twinprof_measure::project::invocation::Invocation;
use wasmtime::Store;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker};
use wasmtime_wasi::p2::bindings::sync::Command;
use wasmtime_wasi::{I32Exit, WasiCtxView, WasiView};

use super::state::Host;

const PROVIDED: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];
const RUN: &str = "wasi:cli/run@0.2.";

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.ctx()
    }
}

/// Refuses what could not run, with the names that stand in the way.
pub fn check(component: &Component, invocation: &Invocation) -> Result<()> {
    let (engine, kind) = (component.engine(), component.component_type());
    ensure!(
        invocation.export.is_none(),
        "--invoke calls a core module's export; a component is run through wasi:cli/run"
    );
    ensure!(
        !invocation.stub_imports,
        "--stub-imports is for a core module; leave it out to see what this component lacks"
    );
    let exports = Vec::from_iter(kind.exports(engine).map(|(name, _)| name));
    ensure!(
        exports.iter().any(|name| name.starts_with(RUN)),
        "it has nothing to run: it exports {}, and no wasi:cli/run@0.2. Build a program with a \
         main function that calls it",
        if exports.is_empty() { "nothing".to_owned() } else { exports.join(", ") }
    );
    let is_provided = |name: &str| {
        name.contains("@0.2.")
            && PROVIDED.iter().any(|package| name.starts_with(&format!("wasi:{package}/")))
    };
    let is_callable = |item: &ComponentItem| match item {
        ComponentItem::ComponentInstance(instance) => (instance.exports(engine))
            .any(|(_, export)| !matches!(export.ty, ComponentItem::Type(_))),
        other => !matches!(other, ComponentItem::Type(_)),
    };
    let unknown =
        kind.imports(engine).filter(|(name, import)| !is_provided(name) && is_callable(&import.ty));
    let unknown = Vec::from_iter(unknown.map(|(name, _)| name));
    if !unknown.is_empty() {
        bail!(
            "it imports {}, and twinprof provides only the world wasi:cli/command@0.2. Compose it \
             with a component that exports that, as `wac plug` does",
            unknown.join(", ")
        );
    }
    Ok(())
}

pub fn instantiate(store: &mut Store<Host>, component: &Component) -> wasmtime::Result<Command> {
    let mut linker = Linker::new(component.engine());
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
    let instance = linker.instantiate(&mut *store, component)?;
    Command::new(store, &instance)
        .map_err(|error| error.context("its wasi:cli/run has no `run: func() -> result`"))
}

pub fn run(store: &mut Store<Host>, command: &Command) -> wasmtime::Result<()> {
    command.wasi_cli_run().call_run(store)?.map_err(|()| I32Exit(1).into())
}

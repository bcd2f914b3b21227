//! Chooses the export that a run calls, and converts its arguments to wasmtime's types.

use anyhow::{Context, Result};
use twinprof_measure::backends::wasm_entry::{self, Number};
use twinprof_measure::project::invocation::Invocation;
use wasmtime::{Module, Val};

/// The call of an export that makes up a run.
pub struct Entry {
    pub export: String,
    pub parameters: Vec<Val>,
    pub results: usize,
    /// Whether the export is C's `main`, whose result is an exit code.
    pub returns_status: bool,
}

impl Entry {
    pub fn of(invocation: &Invocation, module: &Module) -> Result<Self> {
        let functions = module.exports().filter(|export| export.ty().func().is_some());
        let export = wasm_entry::choose(
            invocation,
            &Vec::from_iter(functions.map(|function| function.name())),
        )?;
        let signature = module.get_export(export).and_then(|item| item.func().cloned());
        let signature = signature.context("it is no function")?;
        let kinds = Vec::from_iter(signature.params().map(|kind| kind.to_string()));
        let results = Vec::from_iter(signature.results().map(|kind| kind.to_string()));
        let call = wasm_entry::call(invocation, export, &kinds, &results)?;
        let value = |number| match number {
            Number::I32(number) => Val::from(number),
            Number::I64(number) => number.into(),
            Number::F32(number) => number.into(),
            Number::F64(number) => number.into(),
        };
        Ok(Self {
            export: export.to_owned(),
            parameters: call.parameters.into_iter().map(value).collect(),
            results: results.len(),
            returns_status: call.returns_status,
        })
    }
}

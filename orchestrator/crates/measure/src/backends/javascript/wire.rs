//! The types that pass between twinprof and the host, as JSON. host/wire.mjs has the other end.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostPlan<'a> {
    pub program: &'a Program,
    /// The folder that receives the report and each run's output.
    pub folder: PathBuf,
    pub warm_ups: u32,
    pub runs: u32,
    pub sampled: bool,
    /// Whether loading the package is part of the one run.
    pub is_cold: bool,
    pub size_factor: f64,
    pub counting: Option<&'a CountingPlan>,
    pub diagnosis: Option<&'a DiagnosisPlan>,
}

#[derive(Clone, Serialize)]
pub struct Program {
    pub file: PathBuf,
    #[serde(flatten)]
    pub driver: Driver,
}

/// What calls the module.
#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Driver {
    Module(Call),
    Package { glue: PathBuf, script: PathBuf },
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub entry: String,
    pub parameters: Vec<Value>,
    pub results: Vec<ValueType>,
    /// Whether the entry is C's `main`, whose result is an exit code.
    pub returns_status: bool,
    pub can_print: bool,
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub folders: Vec<(PathBuf, String)>,
    pub stub_imports: bool,
    pub imports: Vec<Import>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ValueType {
    I32,
    I64,
    F32,
    F64,
    Anyfunc,
    Externref,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Value {
    #[serde(rename = "type")]
    pub kind: ValueType,
    pub text: String,
}

#[derive(Clone, Serialize)]
pub struct Import {
    pub module: String,
    pub name: String,
    pub shape: Shape,
}

/// Enough of an import's type to make a stand-in for it.
#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Shape {
    Function { results: Vec<ValueType> },
    Memory { initial: u64, maximum: Option<u64>, shared: bool },
    Table { element: ValueType, initial: u64, maximum: Option<u64> },
    Global { value: ValueType, mutable: bool },
    Tag { parameters: Vec<ValueType> },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CountingPlan {
    pub requests: PathBuf,
    pub replies: PathBuf,
    pub find_import: (&'static str, &'static str),
    pub memory_export: &'static str,
    pub slot_export: &'static str,
    pub root_slot: u32,
    pub heap_log: u32,
    pub log_is_full: u32,
    pub first_node: usize,
    pub random: Vec<u8>,
    #[serde(skip)]
    pub seed: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DiagnosisPlan {
    pub payload_getters: Vec<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostReport {
    pub failure: Option<Failure>,
    /// The last global that a package looked for in vain. Only a diagnosis watches for that.
    pub missing_global: Option<String>,
    pub stubbed_imports: Vec<String>,
    #[serde(default)]
    pub clock_marks_us: Vec<u64>,
    /// The host has no CPU clock, and gives the wall's time for it.
    #[serde(default)]
    pub has_only_wall_time: bool,
    /// The times before the first run, which has no time here.
    pub loading: twinprof_model::profile::FirstCall,
}

#[derive(Deserialize)]
pub struct Failure {
    pub cause: Cause,
    /// The panic's message, or the error that the workload returned.
    pub message: Option<String>,
    /// The stack at the failure, leaf first.
    pub stack: Vec<Frame>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Cause {
    Trap { text: String },
    Threw { text: String },
    Unloadable { text: String },
    MissingImport { name: String },
    MissingGlobal { name: String },
    Exited { status: i32 },
    NoDefaultExport,
    NeverSettled,
    ReturnedAHandle,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Frame {
    Wasm { function: u32, offset: u32 },
    Js { name: String, file: String, line: u32 },
}

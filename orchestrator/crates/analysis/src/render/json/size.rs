//! The JSON of `size`.

use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::BackendName;

use super::{Caveat, VERSION, Version, caveats};
use crate::analysis::{self, Sizes};

/// What one build would ship: the file that `-o` keeps.
#[derive(Serialize, JsonSchema)]
pub struct Size {
    schema: Version,
    /// The workload, the library or the file.
    name: String,
    backend: BackendName,
    bytes: u64,
    gzip: u64,
    brotli: u64,
    /// With `--against`.
    before: Option<SizeBefore>,
    /// They add up to `bytes`.
    sections: Vec<SizeRow>,
    /// So do these, with rows in brackets for what is no crate's.
    crates: Vec<SizeRow>,
    /// And these.
    files: Vec<SizeRow>,
    /// With the code that is inlined there from outside the library, unless `--no-inline` is given.
    functions: Vec<SizedFunction>,
    /// Statics, and the data that has no name.
    data: Vec<SizeRow>,
    /// The functions that have several copies, with the bytes of all.
    generics: Vec<SizedFunction>,
    /// std's code for formatting and for panics.
    machinery: Vec<Machinery>,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct SizeBefore {
    revision: String,
    bytes: u64,
    gzip: u64,
    brotli: u64,
}

#[derive(Serialize, JsonSchema)]
struct SizeRow {
    name: String,
    bytes: u64,
    /// Only with `--against`.
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct SizedFunction {
    #[serde(flatten)]
    row: SizeRow,
    /// Whether any of its code ran, `setup` included. Null without a counted run, as natively.
    ran: Option<bool>,
    /// Only among `generics`.
    #[serde(skip_serializing_if = "Option::is_none")]
    copies: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Machinery {
    name: String,
    bytes: u64,
    /// Those outside std.
    callers: Vec<MachineryCaller>,
}

#[derive(Serialize, JsonSchema)]
struct MachineryCaller {
    name: String,
    /// The places in its code that call it.
    calls: usize,
    /// What most of those call.
    callee: String,
}

impl Size {
    /// `top` cuts only the lists that need not add up.
    pub fn new(sizes: &Sizes, top: usize) -> Self {
        let row = |it: &analysis::SizeRow| SizeRow {
            name: it.name.clone(),
            bytes: it.bytes,
            before: it.before,
        };
        let function =
            |it: &analysis::SizeRow| SizedFunction { row: row(it), ran: it.ran, copies: it.copies };
        let machinery = |it: &analysis::Machinery| {
            let callers = it.callers.iter().take(top).map(|it| MachineryCaller {
                name: it.name.clone(),
                calls: it.calls,
                callee: it.callee.clone(),
            });
            Machinery { name: it.name.to_owned(), bytes: it.bytes, callers: callers.collect() }
        };
        Self {
            schema: VERSION,
            name: sizes.name.clone(),
            backend: sizes.backend,
            bytes: sizes.total.raw,
            gzip: sizes.total.gzip,
            brotli: sizes.total.brotli,
            before: sizes.base.as_ref().map(|(revision, total)| SizeBefore {
                revision: revision.clone(),
                bytes: total.raw,
                gzip: total.gzip,
                brotli: total.brotli,
            }),
            sections: sizes.sections.iter().map(row).collect(),
            crates: sizes.crates.iter().map(row).collect(),
            files: sizes.files.iter().map(row).collect(),
            functions: sizes.functions.iter().take(top).map(function).collect(),
            data: sizes.data.iter().take(top).map(row).collect(),
            generics: sizes.generics.iter().take(top).map(function).collect(),
            machinery: sizes.machinery.iter().map(machinery).collect(),
            caveats: caveats(&sizes.caveats),
        }
    }
}

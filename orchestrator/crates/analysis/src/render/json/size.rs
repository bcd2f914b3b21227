//! The JSON of `size`.

use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::BackendName;
use twinprof_model::system::compressed::Compressed;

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
    /// All that a page fetches: the module, its names if they ship, and the glue.
    download: Option<Compressed>,
    /// How the module is made into what ships.
    ships: Option<String>,
    /// The bytes that only each export keeps alive.
    exports: Vec<SizeRow>,
    /// The bytes that only two or three exports keep alive together.
    shared: Vec<SharedBytes>,
    /// With `--why`.
    why: Option<Way>,
    /// With `--against`, the library's lines that keep what is new.
    blamed: Vec<Blamed>,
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
    download: Option<Compressed>,
}

#[derive(Serialize, JsonSchema)]
struct SharedBytes {
    exports: Vec<String>,
    bytes: u64,
}

/// The shortest way from an export.
#[derive(Serialize, JsonSchema)]
struct Way {
    export: String,
    /// The size of all that has the name.
    bytes: u64,
    path: Vec<String>,
    /// The library's last line on the way.
    line: Option<OwnLine>,
}

#[derive(Serialize, JsonSchema)]
struct OwnLine {
    function: String,
    file: String,
    line: u32,
}

#[derive(Serialize, JsonSchema)]
struct Blamed {
    #[serde(flatten)]
    line: OwnLine,
    bytes: u64,
}

impl From<&analysis::OwnLine> for OwnLine {
    fn from(own: &analysis::OwnLine) -> Self {
        Self { function: own.function.clone(), file: own.file.clone(), line: own.line }
    }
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
        let sharing = |exports: std::ops::RangeInclusive<usize>| {
            sizes.retained.iter().filter(move |group| exports.contains(&group.exports.len()))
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
                download: sizes.base_download.map(|download| download.total()),
            }),
            download: sizes.download.map(|download| download.total()),
            ships: sizes.ships.clone(),
            exports: sharing(1..=1)
                .map(|group| SizeRow {
                    name: group.exports.concat(),
                    bytes: group.bytes,
                    before: None,
                })
                .collect(),
            shared: sharing(2..=usize::MAX)
                .map(|group| SharedBytes { exports: group.exports.clone(), bytes: group.bytes })
                .collect(),
            why: sizes.way.as_ref().map(|way| Way {
                export: way.export.clone(),
                bytes: way.bytes,
                path: way.steps.iter().map(|(name, _)| name.clone()).collect(),
                line: way.steps.iter().rev().find_map(|(_, line)| line.as_ref()).map(Into::into),
            }),
            blamed: sizes
                .blamed
                .iter()
                .take(top)
                .map(|(line, bytes)| Blamed { line: line.into(), bytes: *bytes })
                .collect(),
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

//! The parts of the Firefox Profiler's processed format that twinprof reads, in all their layouts.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

const NEWEST_VERSION: u32 = 77;
const MAX_THREADS: usize = 100_000;

/// Bits of a frame's `flags`, from version 71.
const IS_INLINED: usize = 1 << 0;
const HAS_ADDRESS: usize = 1 << 1;
const HAS_NATIVE_SYMBOL: usize = 1 << 3;
const HAS_LINE: usize = 1 << 4;
/// A bit of a function's `flags`.
const HAS_SOURCE: usize = 1 << 3;

/// A column of numbers. In a column of indexes, null and -1 both mean none.
#[derive(Default, Deserialize)]
pub struct Column(Option<Vec<Option<f64>>>);

impl Column {
    pub fn is_present(&self) -> bool {
        self.0.is_some()
    }

    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, Vec::len)
    }

    pub fn number(&self, row: usize) -> Option<f64> {
        *self.0.as_ref()?.get(row)?
    }

    pub fn index(&self, row: usize) -> Option<usize> {
        self.number(row).filter(|number| *number >= 0.0).map(|number| number as usize)
    }

    /// Reads an index unless `flags` mark it as absent. In a table with flags an absent value is 0,
    /// and only `bit` tells it from a real one.
    fn flagged(&self, row: usize, flags: &Column, bit: usize) -> Option<usize> {
        self.index(row).filter(|_| flags.index(row).is_none_or(|flags| flags & bit != 0))
    }
}

#[derive(Deserialize)]
pub struct File {
    pub meta: Meta,
    #[serde(default)]
    libs: Vec<Library>,
    #[serde(default)]
    shared: Thread,
    pub threads: Vec<Thread>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    preprocessed_profile_version: Option<u32>,
    pub sample_units: SampleUnits,
    /// The name and unit of the weights, in a file that twinprof wrote.
    pub twinprof_weight: Option<(String, String)>,
}

impl Meta {
    /// Returns the nanoseconds in one unit of CPU time, or `None` for Windows, which counts cycles.
    pub fn nanoseconds_in_cpu_unit(&self) -> Option<f64> {
        match self.sample_units.cpu.as_deref() {
            Some("ns") => Some(1.0),
            Some("µs" | "μs" | "us") | None => Some(1e3),
            Some(_) => None,
        }
    }
}

#[derive(Default, Deserialize)]
pub struct SampleUnits {
    #[serde(rename = "threadCPUDelta")]
    pub cpu: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Library {
    pub debug_name: Option<String>,
    pub breakpad_id: Option<String>,
    pub code_id: Option<String>,
    pub path: Option<String>,
    pub debug_path: Option<String>,
}

/// A thread, or the `shared` object that holds the tables of all threads in newer versions.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Thread {
    pub name: Option<String>,
    pub process_name: Option<String>,
    pub is_main_thread: bool,
    pub pid: Value,
    pub process_shutdown_time: Option<f64>,
    pub samples: Samples,
    libs: Option<Vec<Library>>,
    string_array: Vec<String>,
    stack_table: Option<StackTable>,
    frame_table: FrameTable,
    func_table: FuncTable,
    resource_table: ResourceTable,
    sources: Sources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Samples {
    pub stack: Column,
    pub time: Column,
    pub time_deltas: Column,
    pub weight: Column,
    pub weight_type: Option<String>,
    /// How many samples a row stands for, in a file that twinprof wrote.
    pub twinprof_count: Column,
    #[serde(rename = "threadCPUDelta")]
    pub cpu: Column,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StackTable {
    frame: Column,
    prefix: Column,
    prefix_offset: Column,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FrameTable {
    flags: Column,
    func: Column,
    address: Column,
    line: Column,
    inline_depth: Column,
    native_symbol: Column,
    lib: Column,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FuncTable {
    flags: Column,
    name: Column,
    resource: Column,
    file_name: Column,
    source: Column,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourceTable {
    lib: Column,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sources {
    filename: Column,
}

impl File {
    pub fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            meta: Meta,
            #[serde(default)]
            threads: Vec<IgnoredAny>,
        }
        let damaged = "it is not a whole Firefox profile";
        let Versioned { meta, threads } = serde_json::from_slice(json).context(damaged)?;
        ensure!(
            threads.len() <= MAX_THREADS,
            "it has more than the limit of {MAX_THREADS} threads"
        );
        let version = meta
            .preprocessed_profile_version
            .context("it has no meta.preprocessedProfileVersion")?;
        ensure!(
            (1..=NEWEST_VERSION).contains(&version),
            "it is in version {version} of the Firefox Profiler's format, and this twinprof reads \
             1 to {NEWEST_VERSION}; try a newer twinprof"
        );
        serde_json::from_slice(json).context(damaged)
    }

    pub fn tables<'a>(&'a self, thread: &'a Thread) -> Tables<'a> {
        let has_own_strings = !thread.string_array.is_empty();
        Tables {
            owner: if thread.stack_table.is_some() { thread } else { &self.shared },
            strings: if has_own_strings { &thread.string_array } else { &self.shared.string_array },
            libraries: thread.libs.as_ref().unwrap_or(&self.libs),
            sources: &self.shared.sources,
        }
    }
}

/// The tables that one thread's samples refer to, wherever this version keeps them.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    owner: &'a Thread,
    strings: &'a [String],
    libraries: &'a [Library],
    sources: &'a Sources,
}

pub struct StoredFrame<'a> {
    pub name: &'a str,
    pub file: &'a str,
    pub line: u32,
    pub is_inlined: bool,
    /// The library and address of a frame that nothing has named yet.
    pub code: Option<(&'a Library, u32)>,
}

impl<'a> Tables<'a> {
    pub fn are_those_of(&self, other: &Self) -> bool {
        std::ptr::eq(self.owner, other.owner)
    }

    pub fn stack_count(&self) -> usize {
        self.owner.stack_table.as_ref().map_or(0, |stacks| stacks.frame.len())
    }

    pub fn frame_count(&self) -> usize {
        self.owner.frame_table.func.len()
    }

    /// A stack's innermost frame, and the stack of its caller.
    pub fn stack(&self, stack: usize) -> Result<(usize, Option<usize>)> {
        let missing = || format!("stack {stack} is missing");
        let stacks = self.owner.stack_table.as_ref().with_context(missing)?;
        let caller = match stacks.prefix_offset.index(stack) {
            None => stacks.prefix.index(stack),
            Some(0) => None,
            Some(offset) => Some(
                stack
                    .checked_sub(offset)
                    .with_context(|| format!("stack {stack}'s caller is missing"))?,
            ),
        };
        Ok((stacks.frame.index(stack).with_context(missing)?, caller))
    }

    pub fn frame(&self, frame: usize) -> Result<StoredFrame<'a>> {
        let Thread { frame_table: frames, func_table: functions, resource_table, .. } = self.owner;
        let text = |index: Option<usize>| self.strings.get(index?).map(String::as_str);
        let function =
            frames.func.index(frame).with_context(|| format!("frame {frame} is missing"))?;
        let name = text(functions.name.index(function))
            .with_context(|| format!("function {function} or its name is missing"))?;
        let source = functions.source.flagged(function, &functions.flags, HAS_SOURCE);
        let source = || self.sources.filename.index(source?);
        let flagged = |column: &Column, bit| column.flagged(frame, &frames.flags, bit);
        let code = || {
            let by_resource = || resource_table.lib.index(functions.resource.index(function)?);
            let library = self.libraries.get(frames.lib.index(frame).or_else(by_resource)?)?;
            Some((library, flagged(&frames.address, HAS_ADDRESS)?.try_into().ok()?))
        };
        let is_named =
            flagged(&frames.native_symbol, HAS_NATIVE_SYMBOL).is_some() || !name.starts_with("0x");
        Ok(StoredFrame {
            name,
            file: text(functions.file_name.index(function).or_else(source)).unwrap_or_default(),
            line: flagged(&frames.line, HAS_LINE).unwrap_or(0) as u32,
            is_inlined: frames.inline_depth.index(frame).is_some_and(|depth| depth > 0)
                || frames.flags.index(frame).is_some_and(|flags| flags & IS_INLINED != 0),
            code: code().filter(|_| !is_named),
        })
    }
}

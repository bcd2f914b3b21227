//! Reads perf.data, unwinding and symbolizing its copies of the stack in this process.
//!
//! `perf script` would do that too, but can take minutes on inlined frames, stops at 127 frames,
//! and in some versions unwinds lld's layout wrongly.

mod address_space;
mod binary;
mod call_targets;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Result, ensure};
use linux_perf_data::linux_perf_event_reader::{AttrFlags, CpuMode, EventRecord, SampleRecord};
use linux_perf_data::{PerfFileReader, PerfFileRecord};
use rustc_hash::FxHashMap;

use crate::profile::{ProfileBuilder, StackId, names};
use address_space::{AddressSpace, Architecture};
pub use binary::Binaries;

#[derive(Default)]
pub struct Recording {
    pub samples: Vec<PerfSample>,
    pub lost_samples: u64,
    /// Without privileges perf takes no sample while the kernel runs.
    pub kernel_hidden: bool,
}

pub struct PerfSample {
    pub pid: u32,
    pub time_ns: u64,
    pub period: u64,
    pub thread: Option<String>,
    pub stack: StackId,
}

/// Reads the samples that `wanted` accepts by process id and time.
///
/// `binaries` remembers locations, so it must always come with the same `builder`.
pub fn read(
    path: &Path,
    wanted: impl Fn(u32, u64) -> bool,
    binaries: &mut Binaries,
    builder: &mut ProfileBuilder,
) -> Result<Recording> {
    let PerfFileReader { mut perf_file, mut record_iter } =
        PerfFileReader::parse_file(BufReader::new(File::open(path)?))?;
    let architecture = Architecture::from_name(perf_file.arch()?.unwrap_or_default())?;
    let events = perf_file.event_attributes();
    ensure!(!events.is_empty(), "it records no event");
    let kernel_hidden = events[0].attr.flags.contains(AttrFlags::EXCLUDE_KERNEL);

    let mut recording = Recording { kernel_hidden, ..Recording::default() };
    let mut processes: FxHashMap<i32, AddressSpace> = FxHashMap::default();
    let mut thread_names: FxHashMap<i32, String> = FxHashMap::default();
    while let Some(record) = record_iter.next_record(&mut perf_file)? {
        let PerfFileRecord::EventRecord { record, .. } = record else { continue };
        match record.parse()? {
            EventRecord::Comm(comm) => {
                thread_names
                    .insert(comm.tid, String::from_utf8_lossy(&comm.name.as_slice()).into());
                if comm.is_execve {
                    processes.insert(comm.pid, AddressSpace::new(architecture));
                }
            }
            EventRecord::Fork(fork) => {
                let inherited = thread_names.get(&fork.ptid).cloned();
                thread_names.extend(inherited.map(|name| (fork.tid, name)));
            }
            // For DWARF stacks perf reports data mappings too.
            EventRecord::Mmap2(map) if map.protection & libc::PROT_EXEC as u32 != 0 => {
                if let Some(process) = processes.get_mut(&map.pid) {
                    let addresses = map.address..map.address.saturating_add(map.length);
                    process.map(addresses, map.page_offset, &map.path.as_slice());
                }
            }
            EventRecord::Lost(lost) => recording.lost_samples += lost.count,
            EventRecord::Sample(sample) => {
                let (Some(pid), Some(time_ns)) = (sample.pid, sample.timestamp) else { continue };
                // Before its exec, a process is still a copy of whatever started it.
                let process = processes.get_mut(&pid).filter(|_| wanted(pid as u32, time_ns));
                let Some(process) = process else { continue };
                recording.samples.push(PerfSample {
                    pid: pid as u32,
                    time_ns,
                    period: sample.period.unwrap_or(0),
                    thread: sample.tid.and_then(|tid| thread_names.get(&tid).cloned()),
                    stack: stack_of(&sample, process, binaries, builder),
                });
            }
            _ => {}
        }
    }
    Ok(recording)
}

fn stack_of(
    sample: &SampleRecord,
    process: &mut AddressSpace,
    binaries: &mut Binaries,
    builder: &mut ProfileBuilder,
) -> StackId {
    let in_kernel = sample.cpu_mode == CpuMode::Kernel;
    let mut stack = Vec::from_iter(in_kernel.then(|| builder.named_location(names::KERNEL)));
    let unwound = process.unwind(sample, binaries);
    // In exec and exit the kernel runs with no user stack to speak of.
    if in_kernel && unwound.frames.len() <= 1 {
        return builder.stack(&stack);
    }
    for (depth, &code) in unwound.frames.iter().enumerate() {
        let callee = depth.checked_sub(1).map(|depth| unwound.frames[depth]);
        stack.extend(callee.and_then(|callee| binaries.tail_caller(code, callee, builder)));
        stack.push(binaries.location(code, builder));
    }
    // An unwinder that runs out of rules stops as if at the root, but no thread starts in Rust.
    let ends_in_rust = unwound.frames.last().is_some_and(|&root| binaries.is_rust(root));
    // And the loader, where a process does start, has no rule that says so.
    let ends_in_loader = unwound.frames.last().is_some_and(|&root| binaries.is_loader(root));
    if !unwound.reached_root && !ends_in_loader || ends_in_rust {
        stack.push(builder.named_location(names::TRUNCATED));
    }
    builder.stack(&stack)
}

//! Follows perf.data's records: the processes, their mappings and their samples.

use std::fs::File;
use std::io::BufReader;

use anyhow::{Context, Result, ensure};
use linux_perf_data::linux_perf_event_reader::{
    AttrFlags, CpuMode, EventRecord, Mmap2FileId, RecordType, SampleFormat, SampleRecord,
    SamplingPolicy,
};
use linux_perf_data::{PerfFileReader, PerfFileRecord};
use rustc_hash::FxHashMap;
use twinprof_model::profile::{ProfileBuilder, StackId, names};

use super::address_space::{AddressSpace, Architecture, MappedFile};
use super::guarded::guarded;
use super::layout::{self, Layout};
use crate::formats::lost::Lost;
use crate::formats::tally::bounded_stack;
use crate::symbols::{Binaries, Code};

/// Marks a count of samples that the user's `--filter` dropped, which are not lost.
const DROPPED_BY_FILTER: u16 = 1 << 15;

#[derive(Default)]
pub struct Recording {
    /// The name of each event, where the file has it.
    pub events: Vec<Option<String>>,
    pub samples: Vec<PerfSample>,
    pub lost_samples: u64,
    /// Whether the kernel is excluded. Without privileges perf takes no sample while it runs.
    pub kernel_hidden: bool,
}

pub struct PerfSample {
    pub event: usize,
    pub pid: u32,
    pub time_ns: u64,
    pub period: Option<u64>,
    pub thread: Option<String>,
    pub is_main_thread: bool,
    pub stack: StackId,
}

/// Reads the samples that `wanted` accepts by process id and time.
///
/// `binaries` remembers locations, so it must always come with the same `builder`.
pub fn read(
    file: File,
    wanted: impl Fn(u32, u64) -> bool,
    binaries: &mut Binaries,
    builder: &mut ProfileBuilder,
) -> Result<Recording> {
    let layout = layout::check(&file)?;
    let mut reader = Reader { wanted: &wanted, binaries, builder, records: 0 };
    let result = reader.read(BufReader::new(file), layout);
    result.with_context(|| {
        format!(
            "reading stopped after {} records (record it again, or convert it with perf script)",
            reader.records
        )
    })
}

struct Reader<'a> {
    wanted: &'a dyn Fn(u32, u64) -> bool,
    binaries: &'a mut Binaries,
    builder: &'a mut ProfileBuilder,
    records: u64,
}

impl Reader<'_> {
    fn read(&mut self, file: BufReader<File>, layout: Layout) -> Result<Recording> {
        let PerfFileReader { mut perf_file, mut record_iter } = match layout {
            Layout::File => guarded(|| PerfFileReader::parse_file(file))?,
            Layout::Pipe => guarded(|| PerfFileReader::parse_pipe(file))?,
        };
        let architecture = Architecture::from_name(
            guarded(|| perf_file.arch())?.unwrap_or(std::env::consts::ARCH),
        );
        let build_ids: FxHashMap<Vec<u8>, Vec<u8>> = guarded(|| perf_file.build_ids())?
            .into_values()
            .map(|file| (file.path, file.build_id))
            .collect();
        let events = perf_file.event_attributes();
        ensure!(!events.is_empty(), "it records no event");
        let reads_group =
            events.iter().any(|event| event.attr.sample_format.contains(SampleFormat::READ));
        ensure!(!reads_group, "it samples a group of events (:S), which twinprof does not read");
        let fixed_periods =
            Vec::from_iter(events.iter().map(|event| match event.attr.sampling_policy {
                SamplingPolicy::Period(period) => Some(period.get()),
                _ => None,
            }));
        let mut recording = Recording {
            events: events.iter().map(|event| event.name().map(str::to_owned)).collect(),
            kernel_hidden: events[0].attr.flags.contains(AttrFlags::EXCLUDE_KERNEL),
            ..Recording::default()
        };

        let mut processes: FxHashMap<i32, AddressSpace> = FxHashMap::default();
        let mut thread_names: FxHashMap<i32, String> = FxHashMap::default();
        let mut lost = Lost::default();
        while let Some(record) = guarded(|| record_iter.next_record(&mut perf_file))? {
            self.records += 1;
            let PerfFileRecord::EventRecord { record, attr_index } = record else { continue };
            let mut map =
                |pid, address: u64, length, file_offset, path: &[u8], build_id: Option<Vec<u8>>| {
                    processes.entry(pid).or_default().map(MappedFile {
                        addresses: address..address.saturating_add(length),
                        pid,
                        file_offset,
                        build_id: build_id.or_else(|| build_ids.get(path).cloned()),
                        path: path.to_vec(),
                    })
                };
            match guarded(|| record.parse())? {
                EventRecord::Comm(comm) => {
                    thread_names
                        .insert(comm.tid, String::from_utf8_lossy(&comm.name.as_slice()).into());
                    if comm.is_execve {
                        processes.remove(&comm.pid);
                    }
                }
                EventRecord::Fork(fork) => {
                    let inherited = thread_names.get(&fork.ptid).cloned();
                    thread_names.extend(inherited.map(|name| (fork.tid, name)));
                    let copy = processes
                        .get(&fork.ppid)
                        .filter(|_| fork.pid != fork.ppid)
                        .map(AddressSpace::forked);
                    processes.extend(copy.map(|copy| (fork.pid, copy)));
                }
                EventRecord::Exit(exit) if exit.pid == exit.tid => {
                    processes.entry(exit.pid).and_modify(|process| *process = process.forked());
                }
                EventRecord::Mmap(m) if m.is_executable => {
                    map(m.pid, m.address, m.length, m.page_offset, &m.path.as_slice(), None)
                }
                // For DWARF stacks perf reports data mappings too.
                EventRecord::Mmap2(m) if m.protection & libc::PROT_EXEC as u32 != 0 => {
                    let build_id =
                        if let Mmap2FileId::BuildId(id) = m.file_id { Some(id) } else { None };
                    map(m.pid, m.address, m.length, m.page_offset, &m.path.as_slice(), build_id)
                }
                EventRecord::Lost(record) => {
                    lost.records = lost.records.saturating_add(record.count)
                }
                EventRecord::Raw(record)
                    if record.record_type == RecordType::LOST_SAMPLES
                        && record.misc & DROPPED_BY_FILTER == 0 =>
                {
                    let count = record.data.as_slice().first_chunk().copied();
                    lost.samples = lost.samples.saturating_add(count.map_or(0, u64::from_le_bytes));
                }
                EventRecord::Sample(sample) => {
                    let (pid, time_ns) = (sample.pid.unwrap_or(0), sample.timestamp.unwrap_or(0));
                    if (self.wanted)(pid as u32, time_ns) {
                        recording.samples.push(PerfSample {
                            event: attr_index,
                            pid: pid as u32,
                            time_ns,
                            period: sample
                                .period
                                .or(fixed_periods.get(attr_index).copied().flatten()),
                            thread: sample.tid.and_then(|tid| thread_names.get(&tid).cloned()),
                            is_main_thread: sample.tid == sample.pid,
                            stack: self.stack(
                                &sample,
                                processes.entry(pid).or_default(),
                                architecture,
                            )?,
                        });
                    }
                }
                _ => {}
            }
        }
        recording.lost_samples = lost.count();
        Ok(recording)
    }

    fn stack(
        &mut self,
        sample: &SampleRecord,
        process: &mut AddressSpace,
        architecture: Option<Architecture>,
    ) -> Result<StackId> {
        let in_kernel = sample.cpu_mode == CpuMode::Kernel;
        let mut stack =
            Vec::from_iter(in_kernel.then(|| self.builder.named_location(names::KERNEL)));
        let unwound = process.unwind(sample, architecture, self.binaries)?;
        // During exec and exit, a sample in the kernel has no usable user stack.
        let is_from_chain = sample.user_stack.is_none() && sample.callchain.is_some();
        if !in_kernel
            || unwound.frames.len() > 1
            || is_from_chain && unwound.frames != [Code::Unmapped]
        {
            stack.extend(self.binaries.locations(&unwound.frames, unwound.ending, self.builder));
        }
        bounded_stack(self.builder, &stack)
    }
}

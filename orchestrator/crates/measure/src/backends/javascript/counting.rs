//! twinprof's part in a counted run. The module runs in the engine, and its host asks through a
//! pair of named pipes, so that calling contexts are worked out in one place for every engine.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use twinprof_model::profile::names;
use twinprof_model::system::scratch::Scratch;

use super::js_names;
use super::outline::Outline;
use super::wire::{self, Driver};
use crate::capture::protocol::{Record, Transcript};
use crate::capture::timeline::Reading;
use crate::instrument::{
    Callee, Counters, CountingPlan, FIND_IMPORT, HEAP_LOG, LOG_IS_FULL, MEMORY_EXPORT, ROOT_SLOT,
    SLOT_EXPORT, fixed_random_bytes,
};

/// The requests of host/counting.mjs.
const FIND: u32 = 1;
const RECORD: u32 = 2;
const HEAP_EVENTS: u32 = 3;

/// Keeps the counts of one run of a rewritten copy of `module`. `run` is the engine's part: it has
/// its host follow the plan, and returns what it learned.
pub fn serve_while<T>(
    module: &[u8],
    driver: &Driver,
    plan: &CountingPlan,
    seed: u32,
    run: impl FnOnce(wire::CountingPlan) -> Result<T>,
) -> Result<(Counters, T)> {
    let name = |import: &&str| match driver {
        Driver::Package { .. } => js_names::import(import),
        Driver::Module(_) => names::host(Some(import)),
    };
    let imports = Vec::from_iter(Outline::new(module)?.imported_functions.iter().map(name));
    let counters = Counters::new(plan.clone()).with_crossings();

    let pipes = Scratch::new()?;
    let [requests, replies] = ["requests", "replies"].map(|name| pipes.file(name));
    for pipe in [&requests, &replies] {
        let path = CString::new(pipe.as_os_str().as_encoded_bytes())?;
        // SAFETY: the path is a C string that outlives the call. rustix lacks this call on macOS.
        let status = unsafe { libc::mkfifo(path.as_ptr(), 0o600) };
        ensure!(status == 0, "cannot make a named pipe in TMPDIR: {}", io::Error::last_os_error());
    }
    // While this is open, opening either end does not block, and the reader sees no end of file.
    let held_open = open_both_ends(&requests)?;
    let (reader, writer) = (BufReader::new(File::open(&requests)?), open_both_ends(&replies)?);

    let for_host = wire::CountingPlan {
        requests,
        replies,
        find_import: FIND_IMPORT,
        memory_export: MEMORY_EXPORT,
        slot_export: SLOT_EXPORT,
        root_slot: ROOT_SLOT,
        heap_log: HEAP_LOG,
        log_is_full: LOG_IS_FULL,
        first_node: counters.nodes().start,
        // wasmtime's WASI draws 32 bits for each byte, and keeps the last eight.
        random: fixed_random_bytes(seed).repeat(4).into_iter().skip(3).step_by(4).collect(),
        seed,
    };
    let server = std::thread::spawn(move || serve(counters, &imports, reader, writer));
    let finished = run(for_host);
    drop(held_open);
    let served = server.join().map_err(|_| anyhow!("the thread that keeps the counts died"))?;
    let finished = finished?;
    Ok((served?, finished))
}

fn open_both_ends(pipe: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(pipe)
}

/// Answers the host's requests until the pipe closes. `imports` names each imported function.
fn serve(
    mut counters: Counters,
    imports: &[String],
    mut requests: impl Read,
    mut replies: impl Write,
) -> Result<Counters> {
    let mut transcript = Transcript::new(Reading::default(), None);
    while let Ok(request) = number(&mut requests) {
        match request {
            FIND => {
                let node = counters.find(number(&mut requests)?, number(&mut requests)?);
                let reply = [node, counters.nodes().end as u32].map(u32::to_le_bytes);
                replies.write_all(reply.as_flattened())?;
            }
            HEAP_EVENTS => {
                counters.heap.add_events(&part(&mut requests)?, &transcript.timeline.measuring());
            }
            RECORD => {
                let record = Record::from_number(number(&mut requests)?);
                let (nodes, crossings) = (part(&mut requests)?, part(&mut requests)?);
                let (payload, phase) = (part(&mut requests)?, transcript.timeline.measuring());
                if let Some(phase) = &phase {
                    let words = Vec::from_iter(
                        crossings.as_chunks().0.iter().copied().map(u64::from_le_bytes),
                    );
                    for &[function, slot, count] in words.as_chunks().0 {
                        let callee = match imports.get(function as usize) {
                            Some(name) => Callee::Host(name.clone()),
                            // The rewritten module has one more import.
                            None => Callee::Own((function as usize - imports.len() - 1) as u32),
                        };
                        counters.add_crossings(phase.clone(), slot as u32, callee, count);
                    }
                }
                if record == Some(Record::Begin) {
                    counters.restart(&nodes);
                } else {
                    counters.settle(&nodes, phase);
                }
                counters.heap.has_ended |= record == Some(Record::End);
                if let Some(record) = record {
                    transcript.receive(record, &payload, Reading::default());
                }
            }
            _ => bail!("the host sent a request that is not known"),
        }
    }
    Ok(counters)
}

fn number(requests: &mut impl Read) -> io::Result<u32> {
    let mut bytes = [0; 4];
    requests.read_exact(&mut bytes).map(|()| u32::from_le_bytes(bytes))
}

/// Reads a length, and then that many bytes.
fn part(requests: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; number(requests)? as usize];
    requests.read_exact(&mut bytes).map(|()| bytes)
}

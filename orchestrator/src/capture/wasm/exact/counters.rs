//! The host's part in a counted run: it gives out nodes, and keeps what was counted in each phase
//! apart from what was counted in `setup`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use wasmtime::{AsContextMut, Caller, Instance, Linker, Memory, Store, Val, format_err};

use super::contexts::{Context, Contexts, Shape, Source};
use super::instrument::{FIND_IMPORT, MEMORY_EXPORT, SLOT_EXPORT};
use super::layout::{FIRST_NODE, Layout, ROOT_SLOT};
use crate::capture::wasm::host::Host;
use crate::profile::{BuildFacts, Namespace};
use crate::symbols::{SourceFrame, WasmSymbols};

#[derive(Clone, Serialize, Deserialize)]
pub struct CountingPlan {
    pub shapes: Vec<Shape>,
    pub has_library: bool,
    /// Receives a copy of all the nodes for each phase, as little-endian words.
    pub file: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Counts {
    pub contexts: Vec<Context>,
    pub phases: Vec<Option<String>>,
    /// The length of one copy of the nodes.
    pub words: usize,
}

pub struct Counters {
    contexts: Contexts,
    memory: Option<Memory>,
    /// The nodes as they were at the last boundary. Only their counters mean anything here.
    settled: Vec<u64>,
    by_phase: IndexMap<Option<String>, Vec<u64>>,
    file: PathBuf,
}

impl CountingPlan {
    pub fn new(
        layout: &Layout,
        symbols: &mut WasmSymbols,
        build: &BuildFacts,
        file: PathBuf,
    ) -> Self {
        let namespace = Namespace::new(&build.namespace, &build.crates);
        let mut ids = IndexSet::new();
        let mut source = |frame: &SourceFrame| {
            let name = &frame.function.name;
            let id = ids.get_index_of(name).unwrap_or_else(|| ids.insert_full(name.clone()).0);
            Source { id: id as u32, in_library: namespace.contains(name, &frame.function.file) }
        };
        let shapes = layout.functions.iter().map(|function| {
            let own = source(&symbols.physical(function.index));
            let chains =
                function.calls.iter().map(|&at| symbols.frames(function.index, Some(at as u32)));
            Shape {
                node_bytes: 8 * function.words() as u32,
                first_slot_byte: 8 * function.first_slot() as u32,
                source: own,
                sites: chains.map(|chain| chain.iter().map(&mut source).collect()).collect(),
            }
        });
        Self { shapes: shapes.collect(), has_library: !build.namespace.is_empty(), file }
    }
}

impl Counters {
    pub fn new(CountingPlan { shapes, file, .. }: CountingPlan) -> Self {
        let (settled, by_phase) = Default::default();
        Self { contexts: Contexts::new(shapes), memory: None, settled, by_phase, file }
    }

    pub fn finish(self) -> Result<Counts> {
        let words = self.settled.len();
        let write = || {
            let mut file = BufWriter::new(File::create(&self.file)?);
            for counted in self.by_phase.values() {
                let mut padded = counted.iter().chain(std::iter::repeat(&0)).take(words);
                padded.try_for_each(|word| file.write_all(&word.to_le_bytes()))?;
            }
            file.flush()
        };
        write().context("cannot store the counts; free some space or set TMPDIR")?;
        Ok(Counts {
            contexts: self.contexts.all,
            phases: self.by_phase.into_keys().collect(),
            words,
        })
    }
}

pub fn link(linker: &mut Linker<Host>) -> Result<()> {
    linker.func_wrap(
        FIND_IMPORT.0,
        FIND_IMPORT.1,
        |mut caller: Caller<Host>, tag: u32, slot: u32| {
            let known = caller.data().counters.as_ref().and_then(|counters| counters.memory);
            // The module's start function runs before the host has seen its exports.
            let memory = known.or_else(|| caller.get_export(MEMORY_EXPORT)?.into_memory());
            let not_counting = || format_err!("this import is twinprof's own");
            let (data, host) = memory.ok_or_else(not_counting)?.data_and_store_mut(&mut caller);
            let node =
                host.counters.as_mut().ok_or_else(not_counting)?.contexts.find(tag - 1, slot);
            data[node as usize..][..4].copy_from_slice(&tag.to_le_bytes());
            Ok(node)
        },
    )?;
    Ok(())
}

/// Must precede each call into a counting module, or that call would seem to come from the last.
pub fn enter_from_host(store: &mut Store<Host>, instance: Instance) -> wasmtime::Result<()> {
    let memory = instance.get_memory(&mut *store, MEMORY_EXPORT);
    let Some(counters) = &mut store.data_mut().counters else { return Ok(()) };
    counters.memory = memory;
    let slot = instance.get_global(&mut *store, SLOT_EXPORT);
    slot.map_or(Ok(()), |slot| slot.set(store, Val::I32(ROOT_SLOT as i32)))
}

/// Forgets all that was counted so far.
pub fn restart(mut store: impl AsContextMut<Data = Host>) {
    settle(&mut store, None);
    if let Some(counters) = &mut store.as_context_mut().data_mut().counters {
        counters.by_phase.clear();
    }
}

/// Credits what was counted since the last boundary to its phase, or with `None` to nothing.
pub fn settle(mut store: impl AsContextMut<Data = Host>, stretch: Option<Option<String>>) {
    let store = store.as_context_mut();
    let Some(memory) = store.data().counters.as_ref().and_then(|c| c.memory) else { return };
    let (data, Host { counters: Some(counters), .. }) = memory.data_and_store_mut(store) else {
        return;
    };
    let (nodes, _) = data[FIRST_NODE as usize..counters.contexts.end as usize].as_chunks();
    counters.settled.resize(nodes.len(), 0);
    let now = nodes.iter().map(|word| u64::from_le_bytes(*word));
    let Some(phase) = stretch else {
        return counters.settled.iter_mut().zip(now).for_each(|(settled, now)| *settled = now);
    };
    let credited = counters.by_phase.entry(phase).or_default();
    credited.resize(nodes.len(), 0);
    for ((credited, settled), now) in credited.iter_mut().zip(&mut counters.settled).zip(now) {
        *credited = credited.wrapping_add(now.wrapping_sub(*settled));
        *settled = now;
    }
}

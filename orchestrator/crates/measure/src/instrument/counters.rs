//! The host's part in a counted run: it gives out nodes, and keeps what was counted in each phase
//! apart from what was counted in `setup`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use twinprof_formats::symbols::{SourceFrame, WasmSymbols};
use twinprof_model::profile::{BuildFacts, Namespace};

use super::contexts::{Caller, Context, Contexts, Shape, Source};
use super::heap::{Heap, LiveBytes};
use super::layout::{FIRST_NODE, Layout};

#[derive(Clone, Serialize, Deserialize)]
pub struct CountingPlan {
    pub shapes: Vec<Shape>,
    pub has_library: bool,
    pub with_setup: bool,
    /// The file that receives a copy of all the nodes for each phase, as little-endian words.
    pub file: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Counts {
    pub contexts: Vec<Context>,
    pub phases: Vec<Option<String>>,
    /// The length of one copy of the nodes.
    pub words: usize,
    /// How often each crossing happened, or `None` if the engine does not count them.
    pub crossings: Option<Vec<(Crossing, u64)>>,
    pub live_bytes: Vec<LiveBytes>,
    /// The argument of the first call of the shim's `size`.
    pub usual_size: Option<u64>,
}

/// A call between the module and its host, in either direction.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Crossing {
    pub phase: Option<String>,
    /// The module's innermost call that was under way.
    pub caller: Caller,
    pub callee: Callee,
}

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Callee {
    /// An import, by the name of its frame.
    Host(String),
    /// One of the module's own functions, by its index among them.
    Own(u32),
}

pub struct Counters {
    contexts: Contexts,
    pub heap: Heap,
    /// The nodes as they were at the last boundary. Only their counters mean anything here.
    settled: Vec<u64>,
    by_phase: IndexMap<Option<String>, Vec<u64>>,
    crossings: Option<IndexMap<Crossing, u64>>,
    with_setup: bool,
    file: PathBuf,
}

impl CountingPlan {
    pub(super) fn new(layout: &Layout, symbols: &mut WasmSymbols, build: &BuildFacts) -> Self {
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
        Self {
            shapes: shapes.collect(),
            has_library: !build.namespace.is_empty(),
            with_setup: false,
            file: PathBuf::new(),
        }
    }
}

impl Counters {
    pub fn new(CountingPlan { shapes, with_setup, file, .. }: CountingPlan) -> Self {
        let (settled, by_phase) = Default::default();
        Self {
            contexts: Contexts::new(shapes),
            heap: Heap::default(),
            settled,
            by_phase,
            crossings: None,
            with_setup,
            file,
        }
    }

    /// Turns on the counting of crossings, for an engine that will report every one.
    pub fn with_crossings(self) -> Self {
        Self { crossings: Some(IndexMap::new()), ..self }
    }

    /// Counts crossings. `slot` is that of the module's innermost call under way, or the root's.
    pub fn add_crossings(&mut self, phase: Option<String>, slot: u32, callee: Callee, count: u64) {
        let crossing = Crossing { phase, caller: self.contexts.caller_at(slot), callee };
        *self.crossings.get_or_insert_default().entry(crossing).or_default() += count;
    }

    /// Answers the module's `find` with a node's address.
    pub fn find(&mut self, tag: u32, slot: u32) -> u32 {
        self.contexts.find(tag - 1, slot)
    }

    /// The bytes of the counters' memory that `restart` and `settle` need.
    pub fn nodes(&self) -> Range<usize> {
        FIRST_NODE as usize..self.contexts.end as usize
    }

    /// Forgets all that was counted so far.
    pub fn restart(&mut self, nodes: &[u8]) {
        self.settle(nodes, None);
        self.heap = Heap::default();
        if self.with_setup {
            return;
        }
        self.by_phase.clear();
        if let Some(crossings) = &mut self.crossings {
            crossings.clear();
        }
    }

    /// Credits what was counted since the last boundary to its phase, or with `None` to nothing.
    pub fn settle(&mut self, nodes: &[u8], measured_phase: Option<Option<String>>) {
        let (words, _) = nodes.as_chunks();
        self.settled.resize(words.len(), 0);
        let now = words.iter().map(|word| u64::from_le_bytes(*word));
        let Some(phase) = measured_phase.or(self.with_setup.then_some(None)) else {
            self.settled.clear();
            self.settled.extend(now);
            return;
        };
        let credited = self.by_phase.entry(phase).or_default();
        credited.resize(words.len(), 0);
        for ((credited, settled), now) in credited.iter_mut().zip(&mut self.settled).zip(now) {
            *credited = credited.wrapping_add(now.wrapping_sub(*settled));
            *settled = now;
        }
    }

    pub fn finish(self, usual_size: Option<u64>) -> Result<Counts> {
        // Contexts may have been added since the last boundary.
        let words = self.nodes().len() / size_of::<u64>();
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
            crossings: self.crossings.map(Vec::from_iter),
            live_bytes: self.heap.finish(),
            usual_size,
        })
    }
}

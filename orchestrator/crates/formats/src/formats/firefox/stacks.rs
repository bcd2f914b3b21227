//! Turns a Firefox profile's stacks into the model's, naming the addresses that can be named.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use twinprof_model::profile::{
    Caveat, Frame, Function, LocationId, ProfileBuilder, StackId, names,
};

use super::sidecar::Sidecar;
use super::tables::{Library, Tables};
use crate::formats::tally::{bounded_stack, ensure_shallow};
use crate::symbols::{self, SourceFrame, by_debug_id};

/// The functions at the addresses that a profile has not named itself.
#[derive(Default)]
pub struct Names<'a> {
    /// The inline chains, by debug id and address.
    chains: FxHashMap<(&'a str, u32), Vec<SourceFrame>>,
    other_builds: Vec<String>,
}

impl<'a> Names<'a> {
    /// Looks up the unnamed addresses. A binary with the right id has inlined frames and lines, so
    /// it outranks the sidecar.
    pub fn find(thread_tables: &[Tables<'a>], path: Option<&Path>) -> Result<Self> {
        let mut wanted: BTreeMap<&str, (&Library, BTreeSet<u32>)> = BTreeMap::new();
        for tables in thread_tables.chunk_by(Tables::are_those_of).map(|same| same[0]) {
            let frames = (0..tables.frame_count()).filter_map(|frame| tables.frame(frame).ok());
            for (library, address) in frames.filter_map(|frame| frame.code) {
                if let Some(id) = &library.breakpad_id {
                    wanted.entry(id).or_insert((library, BTreeSet::new())).1.insert(address);
                }
            }
        }
        let sidecar = path.map(Sidecar::beside).transpose()?.unwrap_or_default();
        let mut names = Self::default();
        for (id, (library, addresses)) in wanted {
            let addresses = Vec::from_iter(addresses);
            let stated =
                [&library.debug_path, &library.path].into_iter().flatten().map(PathBuf::from);
            let copied =
                path.zip(library.debug_name.as_ref()).map(|(path, name)| path.with_file_name(name));
            let installed = library.code_id.as_deref().and_then(symbols::installed_debug_file);
            let candidates: Vec<PathBuf> =
                installed.into_iter().chain(stated).chain(copied).collect();
            let chains = match by_debug_id::look_up(id, &candidates, &addresses) {
                Ok(chains) => chains,
                Err(other_build) => sidecar.look_up(id, &addresses).unwrap_or_else(|| {
                    names.other_builds.extend(other_build.map(|path| path.display().to_string()));
                    Vec::new()
                }),
            };
            let named = addresses.into_iter().zip(chains).filter(|(_, chain)| !chain.is_empty());
            names.chains.extend(named.map(|(address, chain)| ((id, address), chain)));
        }
        Ok(names)
    }

    pub fn caveat(&self) -> Option<Caveat> {
        crate::symbols::other_builds(&self.other_builds)
    }
}

/// The stacks of one set of tables, each converted once.
pub struct Stacks<'a> {
    pub tables: Tables<'a>,
    names: &'a Names<'a>,
    /// Whether twinprof recorded the profile, so that frames are named as with its other samplers.
    is_capture: bool,
    frames: FxHashMap<usize, Converted>,
    stacks: FxHashMap<usize, StackId>,
}

struct Converted {
    chain: Vec<Frame>,
    alone: LocationId,
    is_inlined: bool,
    is_rust: bool,
}

impl<'a> Stacks<'a> {
    pub fn new(tables: Tables<'a>, names: &'a Names<'a>, is_capture: bool) -> Self {
        Self {
            tables,
            names,
            is_capture,
            frames: FxHashMap::default(),
            stacks: FxHashMap::default(),
        }
    }

    pub fn convert(
        &mut self,
        leaf: Option<usize>,
        builder: &mut ProfileBuilder,
    ) -> Result<StackId> {
        let Some(leaf) = leaf else { return Ok(builder.stack(&[])) };
        if let Some(known) = self.stacks.get(&leaf) {
            return Ok(*known);
        }
        let (mut locations, mut inlined) = (Vec::new(), Vec::new());
        let (mut next, mut depth, mut ends_in_rust) = (Some(leaf), 0, false);
        while let Some(stack) = next {
            let (frame, caller) = self.tables.stack(stack)?;
            (next, depth) = (caller, depth + 1);
            ensure!(
                depth <= self.tables.stack_count(),
                "stack {stack} is its own caller: the stack table has a cycle"
            );
            ensure_shallow(depth)?;
            let frame = self.frame(frame, builder)?;
            ends_in_rust = frame.is_rust;
            let is_physical = !frame.is_inlined || caller.is_none();
            if is_physical && inlined.is_empty() {
                locations.push(frame.alone);
            } else {
                inlined.extend(&frame.chain);
                locations
                    .extend(is_physical.then(|| builder.location(&std::mem::take(&mut inlined))));
            }
        }
        // No thread starts in Rust, so a stack whose outermost frame is Rust's was cut short.
        locations.extend(
            (self.is_capture && ends_in_rust).then(|| builder.named_location(names::TRUNCATED)),
        );
        let stack = bounded_stack(builder, &locations)?;
        Ok(*self.stacks.entry(leaf).or_insert(stack))
    }

    fn frame(&mut self, index: usize, builder: &mut ProfileBuilder) -> Result<&Converted> {
        if !self.frames.contains_key(&index) {
            let stored = self.tables.frame(index)?;
            let found = stored.code.and_then(|(library, address)| {
                self.names.chains.get(&(library.breakpad_id.as_deref()?, address))
            });
            let mut chain = found.cloned().unwrap_or_else(|| {
                let file = stored.code.and_then(|(library, _)| library.debug_name.as_deref());
                let name = if self.is_capture && names::is_unknown(stored.name) {
                    names::unknown(file)
                } else {
                    stored.name.to_owned()
                };
                let function = Function {
                    name,
                    file: by_debug_id::local_path(stored.file),
                    ..Function::default()
                };
                vec![SourceFrame::new(function.into(), stored.line)]
            });
            if self.is_capture {
                chain.iter_mut().for_each(SourceFrame::clean_name);
            }
            let is_rust = chain.last().is_some_and(|frame| frame.function.file.ends_with(".rs"));
            let chain = symbols::add_frames(builder, &chain);
            let alone = builder.location(&chain);
            self.frames
                .insert(index, Converted { chain, alone, is_inlined: stored.is_inlined, is_rust });
        }
        Ok(&self.frames[&index])
    }
}

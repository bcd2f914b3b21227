//! What keeps a module's bytes: the exports that reach them, and the library's line on the way.

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use twinprof_model::profile::{Function, LocationId, Reach, ReachNode};

use super::Owners;

/// What more exports than this reach is said to be shared by many.
const MOST_SHARERS: usize = 3;

/// The bytes that only a few exports keep.
pub struct Retained {
    /// Empty for what many exports keep, or none.
    pub exports: Vec<String>,
    pub bytes: u64,
    /// The piece of data, or else the crate, that is most of it.
    pub largest_part: Option<String>,
}

/// A line of the library.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct OwnLine {
    pub function: String,
    pub file: String,
    pub line: u32,
}

/// The shortest way from an export to something.
pub struct Way {
    pub export: String,
    /// Each function or piece of data on the way, with the library's line that leads on from it.
    pub steps: Vec<(String, Option<OwnLine>)>,
    /// The size of all that has the name that was asked for.
    pub bytes: u64,
}

pub(super) struct Retention<'a> {
    reach: &'a Reach,
    owners: &'a Owners<'a>,
    /// The nodes that an export reaches, nearest first, each with the step that leads to it.
    arrivals: IndexMap<usize, Arrival>,
}

#[derive(Clone, Copy)]
enum Arrival {
    Export(usize),
    From(usize, Option<LocationId>),
}

impl<'a> Retention<'a> {
    pub(super) fn new(reach: &'a Reach, owners: &'a Owners<'a>) -> Self {
        let mut arrivals = IndexMap::new();
        // wasm-bindgen's own exports explain only what the user's do not.
        for is_generated in [false, true] {
            let mut next = arrivals.len();
            for (export, (name, node)) in reach.exports.iter().enumerate() {
                if name.starts_with("__") == is_generated {
                    arrivals.entry(*node).or_insert(Arrival::Export(export));
                }
            }
            while let Some((&from, _)) = arrivals.get_index(next) {
                for &(to, site) in &reach.nodes[from].edges {
                    arrivals.entry(to).or_insert(Arrival::From(from, site));
                }
                next += 1;
            }
        }
        Self { reach, owners, arrivals }
    }

    fn function(&self, node: &ReachNode) -> &'a Function {
        self.owners.profile.function(node.function)
    }

    /// Groups the `total` bytes by the exports that reach them, the largest group first.
    pub(super) fn by_export(&self, total: u64) -> Vec<Retained> {
        let Reach { nodes, exports, .. } = self.reach;
        let mut sharers = vec![Vec::new(); nodes.len()];
        for (export, (_, root)) in exports.iter().enumerate() {
            let mut pending = VecDeque::from([*root]);
            while let Some(node) = pending.pop_front() {
                // All that many exports reach from here is marked as that already.
                if sharers[node].len() <= MOST_SHARERS && sharers[node].last() != Some(&export) {
                    sharers[node].push(export);
                    pending.extend(nodes[node].edges.iter().map(|(to, _)| *to));
                }
            }
        }
        let mut groups: BTreeMap<Vec<usize>, Vec<&ReachNode>> =
            (0..exports.len()).map(|export| (vec![export], Vec::new())).collect();
        for (node, sharers) in nodes
            .iter()
            .zip(sharers)
            .filter(|(_, sharers)| (1..=MOST_SHARERS).contains(&sharers.len()))
        {
            groups.entry(sharers).or_default().push(node);
        }
        let retained = |(sharers, members): (Vec<usize>, Vec<&ReachNode>)| Retained {
            exports: sharers.into_iter().map(|export| exports[export].0.clone()).collect(),
            bytes: members.iter().map(|node| node.bytes).sum(),
            largest_part: self.largest_part(&members),
        };
        let mut all: Vec<Retained> = groups.into_iter().map(retained).collect();
        all.sort_by_key(|group| std::cmp::Reverse(group.bytes));
        let bytes = total.saturating_sub(all.iter().map(|group| group.bytes).sum());
        all.push(Retained { exports: Vec::new(), bytes, largest_part: None });
        all
    }

    fn largest_part(&self, members: &[&ReachNode]) -> Option<String> {
        let mut parts = BTreeMap::<(bool, &str), u64>::new();
        for node in members {
            let function = self.function(node);
            let name = if node.is_data { &function.name } else { self.owners.crate_of(function) };
            *parts.entry((node.is_data, name)).or_default() += node.bytes;
        }
        let ((is_data, name), _) =
            parts.into_iter().filter(|(_, bytes)| *bytes > 0).max_by_key(|(_, bytes)| *bytes)?;
        // The name of data ends in what it is and where it is used, in braces.
        let what = name
            .rsplit_once(" {")
            .filter(|_| is_data)
            .map_or(name, |(_, what)| what.trim_end_matches('}'));
        Some(if is_data { what.to_owned() } else { format!("the crate {what}") })
            .filter(|_| !name.starts_with('[') || is_data)
    }

    fn own_line(&self, site: Option<LocationId>) -> Option<OwnLine> {
        let profile = self.owners.profile;
        let frame = profile.locations()[site?.index()]
            .iter()
            .find(|frame| self.owners.is_library(frame.function))?;
        let Function { name, file, .. } = profile.function(frame.function);
        Some(OwnLine { function: name.clone(), file: file.clone(), line: frame.line })
    }

    /// Lists each node's name and bytes, with the library's last line on the shortest way to it.
    pub(super) fn lines_that_keep(&self) -> Vec<(String, u64, OwnLine)> {
        let mut lines = vec![None; self.reach.nodes.len()];
        for (&node, arrival) in &self.arrivals {
            if let Arrival::From(from, site) = *arrival {
                lines[node] = self.own_line(site).or_else(|| lines[from].clone());
            }
        }
        let nodes = self.reach.nodes.iter().zip(lines).filter(|(node, _)| node.bytes > 0);
        nodes
            .filter_map(|(node, line)| Some((self.function(node).name.clone(), node.bytes, line?)))
            .collect()
    }

    /// `wanted` is a crate, or part of the name of a function or a piece of data.
    pub(super) fn way_to(&self, wanted: &str) -> Result<Way> {
        let (nodes, profile, as_crate) =
            (&self.reach.nodes, self.owners.profile, wanted.replace('-', "_"));
        let tests: [&dyn Fn(&Function) -> bool; 3] = [
            &|function| self.owners.crate_of(function) == as_crate,
            &|function| function.name == wanted || function.name.ends_with(&format!("::{wanted}")),
            &|function| function.name.contains(wanted),
        ];
        // What was inlined shows only in the places from which its code refers to something.
        let has_inlined = |node: &ReachNode, test: &dyn Fn(&Function) -> bool| {
            let mut frames = node
                .edges
                .iter()
                .filter_map(|(_, site)| *site)
                .flat_map(|site| &profile.locations()[site.index()]);
            frames.any(|frame| test(profile.function(frame.function)))
        };
        for (is_inlined, test) in
            [false, true].into_iter().flat_map(|is_inlined| tests.map(|test| (is_inlined, test)))
        {
            let matches = |node: &ReachNode| {
                if is_inlined { has_inlined(node, test) } else { test(self.function(node)) }
            };
            let Some(&nearest) = self.arrivals.keys().find(|node| matches(&nodes[**node])) else {
                continue;
            };
            let bytes = nodes
                .iter()
                .filter(|node| !is_inlined && matches(node))
                .map(|node| node.bytes)
                .sum();
            let (mut steps, mut node, mut line) = (Vec::new(), nearest, None);
            loop {
                steps.insert(0, (self.function(&nodes[node]).name.clone(), line));
                match self.arrivals[&node] {
                    Arrival::Export(export) => {
                        return Ok(Way {
                            export: self.reach.exports[export].0.clone(),
                            steps,
                            bytes,
                        });
                    }
                    Arrival::From(from, site) => (node, line) = (from, self.own_line(site)),
                }
            }
        }
        ensure!(
            !self.reach.exports.is_empty(),
            "the module exports no function, so nothing leads to {wanted}"
        );
        bail!(
            "no export leads to a crate, a function or data named {wanted}; `twinprof size --by function` lists them"
        )
    }
}

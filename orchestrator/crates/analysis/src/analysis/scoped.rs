//! A profile with a view applied: each function's shown name, and whether it is listed or charged
//! to its caller.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use twinprof_model::profile::names::{self, Generics, UNSEEN};
use twinprof_model::profile::{Frame, Metric, Namespace, Profile, StackId, is_std_file};

use super::buckets::{self, Kind, classify};
use super::lookup::{ends_in, find_function};
use super::namesakes::Namesakes;
use super::threads::{owner_of_closures, stacks_on_other_threads};
use super::view::{Scope, View};

pub struct ScopedProfile<'a> {
    pub profile: &'a Profile,
    pub namespace: Namespace<'a>,
    pub names: IndexSet<String>,
    pub bucket_names: IndexSet<String>,
    /// The stacks of threads other than the main one, each with its caller if that could be
    /// inferred. Empty where every function is listed.
    pub other_threads: FxHashMap<StackId, Option<InferredCaller>>,
    /// Whether any function is one of the markers that unplaced cost has at its root.
    pub(super) may_have_unplaced: bool,
    /// The role of each function, followed by the roles of inferred callers.
    roles: Vec<Role>,
    physical_only: bool,
}

/// A frame that is added at the root of a stack.
#[derive(Clone, Copy)]
pub struct InferredCaller {
    frame: Frame,
    role: usize,
}

#[derive(Clone, Copy)]
pub struct Role {
    /// The index of the function's shown name.
    pub row: usize,
    pub part: Part,
    /// Whether it is an operator or a hint that is only ever inlined. Such a function has no row.
    pub is_trivial: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Listed,
    /// The function is treated as if it were not on the stack.
    Hidden,
    Bucket(usize),
    Std,
    Other,
}

const STD_BUCKET: usize = 0;
const OTHER_BUCKET: usize = 1;
const DECIDING_BUCKETS: Range<usize> = 2..2 + buckets::INNERMOST_DECIDES.len();

impl<'a> ScopedProfile<'a> {
    pub fn new(profile: &'a Profile, view: &View) -> Self {
        Self::with_namesakes(profile, view, &Namesakes::among(&[profile]))
    }

    fn with_namesakes(profile: &'a Profile, view: &View, namesakes: &Namesakes) -> Self {
        let crates = profile.facts.as_ref().map_or(&[][..], |facts| &facts.build.crates);
        let namespace = Namespace::new(&view.modules(profile), crates);
        let mut names = IndexSet::new();
        let fixed = [buckets::STD, buckets::OTHER].into_iter().chain(buckets::INNERMOST_DECIDES);
        let mut bucket_names = IndexSet::from_iter(fixed.map(str::to_owned));
        let mut is_physical = vec![false; profile.functions().len()];
        for outermost in profile.locations().iter().filter_map(|chain| chain.last()) {
            is_physical[outermost.function.index()] = true;
        }
        let roles = profile.functions().iter().zip(is_physical).map(|(function, is_physical)| {
            let name = match view.scope {
                Scope::Raw => function.name.clone(),
                _ => names::display(function, Generics::Drop),
            };
            let part = if namespace.modules.is_empty() {
                // The host is no function of the program: its time is its wasm caller's.
                let hidden = view.scope != Scope::Raw && names::is_host(&name);
                if hidden { Part::Hidden } else { Part::Listed }
            } else if (!name.starts_with('[') || name.starts_with(names::EXPORT_PREFIX))
                && namespace.contains(&name, &function.file)
            {
                // `[js NAME]` and its like are not Rust, whatever folder their file is in.
                Part::Listed
            } else {
                match classify(&name, namespace.home(&name, &function.file), &view.buckets) {
                    Kind::Bucket(bucket) => {
                        Part::Bucket(bucket_names.insert_full(bucket.to_owned()).0)
                    }
                    Kind::Std => Part::Std,
                    Kind::Nothing => Part::Other,
                }
            };
            let is_in_std = function.file.is_empty() || is_std_file(&function.file);
            let is_trivial =
                !is_physical && view.scope != Scope::Raw && names::is_trivial(&name, is_in_std);
            let part = if is_trivial && part == Part::Listed { Part::Hidden } else { part };
            let with_generics = view.generics == Generics::Keep && view.scope != Scope::Raw;
            let name = if with_generics { names::display(function, Generics::Keep) } else { name };
            let name =
                if view.scope == Scope::Raw { name } else { namesakes.told_apart(name, function) };
            Role { row: names.insert_full(name).0, part, is_trivial }
        });
        let roles = roles.collect();
        let (other_threads, physical_only) = (FxHashMap::default(), view.physical_only);
        let is_marker = |name: &str| UNSEEN.contains(&name) || name == names::TRUNCATED;
        let may_have_unplaced =
            profile.functions().iter().any(|function| is_marker(&function.name));
        let mut scoped = Self {
            profile,
            namespace,
            names,
            bucket_names,
            other_threads,
            may_have_unplaced,
            roles,
            physical_only,
        };
        if !scoped.namespace.modules.is_empty() {
            scoped.find_callers_of_other_threads(view.generics);
        }
        scoped
    }

    fn find_callers_of_other_threads(&mut self, generics: Generics) {
        let profile = self.profile;
        let mut by_function = FxHashMap::default();
        for stack in stacks_on_other_threads(profile) {
            let mut caller = None;
            if self.frames(stack).all(|(_, role)| role.part != Part::Listed) {
                caller = profile.frames(stack).find_map(|frame| {
                    *by_function
                        .entry(frame.function)
                        .or_insert_with(|| self.infer_caller(*frame, generics))
                });
            }
            self.other_threads.insert(stack, caller);
        }
    }

    fn infer_caller(&mut self, evidence: Frame, generics: Generics) -> Option<InferredCaller> {
        let function = self.profile.function(evidence.function);
        let owner = owner_of_closures(function, &self.namespace, generics)?;
        // A frame is needed for the owner's file. The owner may have no sample, so its closure will
        // do.
        let is_owners = |frame: &&Frame| {
            names::is_within(self.name(self.roles[frame.function.index()].row), &owner)
        };
        let known = self.profile.locations().iter().flatten().find(is_owners).unwrap_or(&evidence);
        let frame = Frame::new(known.function, 0);
        let row = self.names.insert_full(owner).0;
        self.roles.push(Role { row, part: Part::Listed, is_trivial: false });
        Some(InferredCaller { frame, role: self.roles.len() - 1 })
    }

    /// The same view, with inlined functions counted as those that they were inlined into.
    pub fn into_physical(self) -> Self {
        Self { physical_only: true, ..self }
    }

    /// Returns a stack's frames with their roles, leaf first.
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = (Frame, Role)> {
        let chains =
            self.profile.stack(stack).iter().map(|id| &self.profile.locations()[id.index()]);
        let frames =
            chains.flat_map(|chain| &chain[if self.physical_only { chain.len() - 1 } else { 0 }..]);
        let caller = self.other_threads.get(&stack).copied().flatten();
        let caller = caller.map(|caller| (caller.frame, self.roles[caller.role]));
        frames.map(|frame| (*frame, self.roles[frame.function.index()])).chain(caller)
    }

    /// Builds an index for walking very many stacks, which touches far less memory than `frames`.
    pub fn listed_rows(&self) -> ListedRows<'_> {
        let (mut rows, mut ends, mut starts_listed) = (Vec::new(), vec![0], Vec::new());
        for chain in self.profile.locations() {
            let chain = &chain[if self.physical_only { chain.len() - 1 } else { 0 }..];
            let roles = chain.iter().map(|frame| self.roles[frame.function.index()]);
            starts_listed.push(roles.clone().next().is_some_and(|role| role.part == Part::Listed));
            rows.extend(roles.filter(|role| role.part == Part::Listed).map(|role| role.row as u32));
            ends.push(rows.len() as u32);
        }
        ListedRows { scoped: self, rows, ends, starts_listed }
    }

    /// Scopes two profiles with the same namespace.
    pub fn pair(profiles: [&'a Profile; 2], view: &View) -> [Self; 2] {
        let view = view.shared_by(&profiles);
        let namesakes = Namesakes::among(&profiles);
        profiles.map(|profile| Self::with_namesakes(profile, &view, &namesakes))
    }

    pub fn name(&self, row: usize) -> &str {
        &self.names[row]
    }

    pub fn bucket_name(&self, bucket: usize) -> &str {
        &self.bucket_names[bucket]
    }

    pub fn listed_names(&self) -> impl Iterator<Item = &str> {
        self.roles.iter().filter(|role| role.part == Part::Listed).map(|role| self.name(role.row))
    }

    /// The row of the function that the user means, among those that have any of `metric`.
    pub fn find(&self, part_of_name: &str, metric: &Metric) -> Result<usize> {
        let mut weights = vec![0.0; self.names.len()];
        for (stack, value) in self.profile.weighted_stacks(metric) {
            for (_, role) in self.frames(stack) {
                weights[role.row] += value.abs() as f64;
            }
        }
        let listed: HashSet<&str> = self.listed_names().collect();
        let mut rows = Vec::from_iter((0..weights.len()).filter(|row| weights[*row] > 0.0));
        ensure!(
            !rows.is_empty(),
            "the profile is empty: it has no {} in any function",
            metric.name
        );
        rows.sort_by_key(|row| (!listed.contains(self.name(*row)), Reverse(weights[*row] as u64)));
        let names = rows.iter().map(|row| self.name(*row));
        let (library, runtime): (Vec<usize>, Vec<usize>) = rows
            .iter()
            .copied()
            .filter(|row| ends_in(self.name(*row), part_of_name))
            .partition(|row| listed.contains(self.name(*row)));
        let name = find_function(part_of_name, names).or_else(|error| match library[..] {
            // A summary shows a library function by its last part, so that wins over std's.
            [only] => Ok(self.name(only)),
            [] => self.common_wrapper(&runtime, metric).map(|row| self.name(row)).ok_or(error),
            _ => Err(error),
        })?;
        Ok(self.names.get_index_of(name).unwrap_or_default())
    }

    /// The one of `rows` that is outermost in every stack with any, as one `realloc` wraps the
    /// next.
    fn common_wrapper(&self, rows: &[usize], metric: &Metric) -> Option<usize> {
        let outermost = |(stack, _)| {
            self.frames(stack).map(|(_, role)| role.row).filter(|row| rows.contains(row)).last()
        };
        let mut found = self.profile.weighted_stacks(metric).filter_map(outermost);
        found.next().filter(|first| found.all(|other| other == *first))
    }

    pub fn rename(&mut self, new_name: impl Fn(&str) -> Option<String>) {
        for role in &mut self.roles {
            if let Some(name) = new_name(&self.names[role.row]) {
                role.row = self.names.insert_full(name).0;
            }
        }
    }

    /// Moves the listed functions that are not in `kept` to `bucket`, except those that have no
    /// kept caller in some stack.
    pub fn keep_listing_only(&mut self, kept: &HashSet<String>, bucket: &str) {
        let mut stays = Vec::from_iter(self.names.iter().map(|name| kept.contains(name)));
        let is_kept = stays.clone();
        for (stack, _) in self.profile.weighted_stacks(self.profile.default_metric()) {
            let listed =
                Vec::from_iter(self.frames(stack).filter(|(_, role)| role.part == Part::Listed));
            for (_, role) in listed.iter().rev().take_while(|(_, role)| !is_kept[role.row]) {
                stays[role.row] = true;
            }
        }
        let bucket = Part::Bucket(self.bucket_names.insert_full(bucket.to_owned()).0);
        for role in &mut self.roles {
            if role.part == Part::Listed && !stays[role.row] {
                role.part = bucket;
            }
        }
    }

    /// The function that a sample's time is really in, where `listed` is charged for it: the
    /// innermost physical one, unless that is the one that `listed` is in.
    pub fn helper(&self, stack: StackId, listed: Frame) -> Option<usize> {
        let chain = &self.profile.locations()[self.profile.stack(stack).first()?.index()];
        let physical = chain.last().filter(|_| !chain.contains(&listed))?;
        Some(self.roles[physical.function.index()].row)
    }
}

pub struct ListedRows<'a> {
    scoped: &'a ScopedProfile<'a>,
    /// The listed rows of all locations, end to end.
    rows: Vec<u32>,
    ends: Vec<u32>,
    /// Whether each location's innermost frame is listed.
    starts_listed: Vec<bool>,
}

impl ListedRows<'_> {
    /// Returns the position of a stack's first location, if its innermost frame is listed.
    pub fn listed_leaf(&self, stack: StackId) -> Option<usize> {
        let leaf = self.scoped.profile.stack(stack).first()?.index();
        self.starts_listed[leaf].then_some(leaf)
    }

    /// Visits the row of each listed frame of a stack.
    pub fn for_each(&self, stack: StackId, mut visit: impl FnMut(usize)) {
        for location in self.scoped.profile.stack(stack) {
            let [start, end] = [0, 1].map(|side| self.ends[location.index() + side] as usize);
            self.rows[start..end].iter().for_each(|row| visit(*row as usize));
        }
        if let Some(Some(caller)) = self.scoped.other_threads.get(&stack) {
            let role = self.scoped.roles[caller.role];
            if role.part == Part::Listed {
                visit(role.row);
            }
        }
    }
}

/// What lies between the leaf and the frame reached so far.
#[derive(Default)]
pub struct Below {
    pub callee: Option<usize>,
    bucket: Option<usize>,
    any_std: bool,
}

impl Below {
    /// Summarizes `frames`, which are leaf first and include no listed function.
    pub fn of(frames: &[(Frame, Role)]) -> Self {
        let mut below = Self::default();
        for (_, role) in frames {
            below.pass(*role);
        }
        below
    }

    pub fn pass(&mut self, role: Role) {
        match role.part {
            Part::Hidden => return,
            Part::Bucket(_) if self.bucket.is_some_and(|b| DECIDING_BUCKETS.contains(&b)) => {}
            Part::Bucket(bucket) => self.bucket = Some(bucket),
            Part::Std => self.any_std = true,
            Part::Other | Part::Listed => {}
        }
        self.callee = Some(role.row);
    }

    pub fn bucket(&self) -> usize {
        self.bucket.unwrap_or(if self.any_std { STD_BUCKET } else { OTHER_BUCKET })
    }
}

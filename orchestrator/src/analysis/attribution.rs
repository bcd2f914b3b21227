//! Charges each sample to its innermost frame in the namespace.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::buckets::{self, Kind, classify};
use super::view::{Scope, View};
use crate::profile::names::{self, Generics};
use crate::profile::{Frame, Metric, Namespace, Profile, StackId};

/// A metric's value, with the evidence for it.
#[derive(Clone, Default)]
pub struct Series {
    pub value: i64,
    pub samples: i64,
    /// The part of `value` that each run gave.
    pub by_run: Vec<i64>,
}

#[derive(Default)]
pub struct Row {
    pub name: String,
    pub own: i64,
    pub charged: Series,
    pub cumulative: i64,
    /// The charge that is not its own, by bucket and by the function that it called.
    pub rest: FxHashMap<(usize, usize), i64>,
    /// The charge at each of its lines.
    pub lines: FxHashMap<Frame, i64>,
}

pub struct Attribution {
    /// One for each shown name in the profile. Those outside the view have no values.
    pub rows: Vec<Row>,
    pub bucket_names: Vec<String>,
    pub total: Series,
    pub outside: Series,
}

/// How a view sees each function of a profile.
pub struct Lens<'a> {
    pub profile: &'a Profile,
    pub namespace: Namespace<'a>,
    names: IndexSet<String>,
    bucket_names: IndexSet<String>,
    roles: Vec<Role>,
    physical_only: bool,
}

#[derive(Clone, Copy)]
struct Role {
    row: usize,
    part: Part,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Listed,
    /// As if it were not on the stack.
    Hidden,
    Bucket(usize),
    Std,
    Other,
}

const STD_BUCKET: usize = 0;
const OTHER_BUCKET: usize = 1;

impl<'a> Lens<'a> {
    pub fn new(profile: &'a Profile, view: &View) -> Self {
        let crates = profile.facts.as_ref().map_or(&[][..], |facts| &facts.build.crates);
        let namespace = Namespace::new(&view.modules(profile), crates);
        let mut names = IndexSet::new();
        let mut bucket_names = IndexSet::from([buckets::STD, buckets::OTHER].map(str::to_owned));
        let roles = profile.functions().iter().map(|function| {
            let name = match view.scope {
                Scope::Raw => function.name.clone(),
                _ => names::display(function, Generics::Drop),
            };
            let part = if namespace.modules.is_empty() {
                // The host is no function of the program: its time is its wasm caller's.
                let hidden = view.scope != Scope::Raw && names::is_host(&name);
                if hidden { Part::Hidden } else { Part::Listed }
            } else if namespace.contains(&name, &function.file) {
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
            let with_generics = view.generics == Generics::Keep && view.scope != Scope::Raw;
            let name = if with_generics { names::display(function, Generics::Keep) } else { name };
            Role { row: names.insert_full(name).0, part }
        });
        let roles = roles.collect();
        Self { profile, namespace, names, bucket_names, roles, physical_only: view.physical_only }
    }

    /// The same view, with inlined functions counted as those that they were inlined into.
    pub fn into_physical(self) -> Self {
        Self { physical_only: true, ..self }
    }

    /// Leaf first.
    fn frames(&self, stack: StackId) -> impl Iterator<Item = (Frame, Role)> {
        let chains =
            self.profile.stack(stack).iter().map(|id| &self.profile.locations()[id.index()]);
        let frames =
            chains.flat_map(|chain| &chain[if self.physical_only { chain.len() - 1 } else { 0 }..]);
        frames.map(|frame| (*frame, self.roles[frame.function.index()]))
    }

    pub fn attribute(&self, metric: &Metric) -> Attribution {
        let runs = self.profile.runs();
        let empty = Series { by_run: vec![0; runs.len()], ..Series::default() };
        let row =
            |name: &String| Row { name: name.clone(), charged: empty.clone(), ..Row::default() };
        let mut rows: Vec<Row> = self.names.iter().map(row).collect();
        let (mut total, mut outside) = (empty.clone(), empty.clone());
        // So that a function counts once in a sample, however it recurses.
        let mut last_sample_seen_in = vec![usize::MAX; rows.len()];

        let values = self.profile.values(metric).unwrap_or_default();
        let counts = self.profile.counts(metric);
        for (index, (sample, &value)) in self.profile.samples().iter().zip(values).enumerate() {
            if value == 0 {
                continue;
            }
            let run =
                self.profile.labels(sample.labels).run.and_then(|r| runs.binary_search(&r).ok());
            let add = |series: &mut Series| {
                series.value += value;
                series.samples += counts.map_or(0, |counts| counts[index]);
                run.inspect(|&run| series.by_run[run] += value);
            };
            add(&mut total);

            let (mut charged, mut below) = (false, Below::default());
            for (frame, role) in self.frames(sample.stack) {
                if role.part != Part::Listed {
                    below.pass(role);
                    continue;
                }
                let row = &mut rows[role.row];
                if std::mem::replace(&mut last_sample_seen_in[role.row], index) != index {
                    row.cumulative += value;
                }
                if !std::mem::replace(&mut charged, true) {
                    add(&mut row.charged);
                    *row.lines.entry(frame).or_default() += value;
                    match below.callee {
                        None => row.own += value,
                        Some(callee) => {
                            *row.rest.entry((below.bucket(), callee)).or_default() += value
                        }
                    }
                }
            }
            if !charged {
                add(&mut outside);
            }
        }
        Attribution {
            rows,
            bucket_names: self.bucket_names.iter().cloned().collect(),
            total,
            outside,
        }
    }
}

/// What lies between the leaf and the frame reached so far.
#[derive(Default)]
struct Below {
    callee: Option<usize>,
    outermost_bucket: Option<usize>,
    any_std: bool,
}

impl Below {
    fn pass(&mut self, role: Role) {
        match role.part {
            Part::Hidden => return,
            Part::Bucket(bucket) => self.outermost_bucket = Some(bucket),
            Part::Std => self.any_std = true,
            Part::Other | Part::Listed => {}
        }
        self.callee = Some(role.row);
    }

    fn bucket(&self) -> usize {
        self.outermost_bucket.unwrap_or(if self.any_std { STD_BUCKET } else { OTHER_BUCKET })
    }
}

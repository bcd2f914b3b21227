//! The result of `benches`: what one iteration of each case costs.

use indexmap::IndexMap;

use super::unplaced::UNSEEN;
use super::{Scope, Summary, View, summarize};
use twinprof_model::profile::{BackendName, Caveat, Metric, Note, Profile};

pub struct BenchTable {
    pub packages: Vec<String>,
    /// Empty for a mere list.
    pub backends: Vec<BackendName>,
    pub rows: Vec<CaseRow>,
    pub caveats: Vec<Caveat>,
}

#[derive(Default)]
pub struct CaseRow {
    pub bench: String,
    pub name: String,
    pub instructions: Option<f64>,
    /// Only if they vary with hash seeds and addresses.
    pub instructions_margin: Option<f64>,
    pub allocations: Option<f64>,
    pub nanoseconds: IndexMap<BackendName, Option<f64>>,
    /// A unit, and how many of it one iteration processes.
    pub throughput: Option<(String, u64)>,
    pub costliest: Option<Costliest>,
    /// Why a figure is missing, by its back end or by its own name.
    pub errors: IndexMap<String, String>,
}

pub struct Costliest {
    pub name: String,
    pub share: f64,
    pub namespace: Vec<String>,
}

impl BenchTable {
    pub fn new(
        packages: Vec<String>,
        backends: Vec<BackendName>,
        rows: Vec<CaseRow>,
        mut caveats: Vec<Caveat>,
    ) -> Self {
        let varying = rows.iter().filter(|row| row.instructions_margin.is_some()).count();
        if varying > 0 {
            let message = format!(
                "The counts of {varying} of the cases, marked ~, vary with hash seeds and addresses, \
                 and so are not exact. Fixed seeds, for hashers and random numbers, would make them so."
            );
            caveats.push(Caveat::Noted(Note::new("varying_counts", message)));
        }
        Self { packages, backends, rows, caveats }
    }

    /// It was to measure, and no case has a time on any back end.
    pub fn has_failed(&self) -> bool {
        let mut times = self.rows.iter().flat_map(|row| row.nanoseconds.values());
        !self.backends.is_empty() && times.all(Option::is_none)
    }
}

impl CaseRow {
    pub fn new(bench: &str, name: &str) -> Self {
        Self { bench: bench.to_owned(), name: name.to_owned(), ..Self::default() }
    }

    pub fn add_counts(&mut self, profile: &Profile, iterations: u64) {
        let each = |total: i64| total as f64 / iterations as f64;
        self.instructions = profile.total(&Metric::INSTRUCTIONS).map(each);
        self.allocations = profile.total(&Metric::ALLOC_OBJECTS).map(each);
        let counted = summary(profile, &Metric::INSTRUCTIONS, Scope::Recorded);
        self.instructions_margin = counted.and_then(|summary| summary.total_margin).map(each);
        self.costliest = Costliest::of(profile, &Metric::INSTRUCTIONS);
        let why = profile.facts.as_ref().and_then(|it| it.counting.why_no_allocations.clone());
        self.errors.extend(why.map(|why| ("allocations".to_owned(), why)));
    }
}

impl Costliest {
    /// The library's, unless most of the case is outside it, as in one that times a competitor.
    pub fn of(profile: &Profile, metric: &Metric) -> Option<Self> {
        let of_library = summary(profile, metric, Scope::Recorded)?;
        let summary = if of_library.outside * 10 > of_library.total * 9 {
            summary(profile, metric, Scope::All)?
        } else {
            of_library
        };
        let row =
            summary.rows.first().filter(|row| row.charged > 0 && !UNSEEN.contains(&&*row.name))?;
        let share = row.charged as f64 / summary.total as f64;
        Some(Self { name: row.name.clone(), share, namespace: summary.namespace })
    }
}

fn summary<'a>(profile: &'a Profile, metric: &Metric, scope: Scope) -> Option<Summary<'a>> {
    let view =
        View { metric: Some(metric.name.to_string()), scope, top: Some(1), ..View::default() };
    summarize(profile, &view).ok()
}

//! The result of `benches`: what one iteration of each case costs.

use indexmap::IndexMap;
use twinprof_model::profile::names::UNSEEN;
use twinprof_model::profile::{BackendName, Caveat, CaveatKind, Metric, Profile};

use super::{Scope, Summary, View, summarize};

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
    /// On wasm.
    pub instructions: Option<CaseCount>,
    pub native_instructions: Option<CaseCount>,
    /// The compiler left so little of it that it measures nothing.
    is_emptied: bool,
    pub allocations: Option<f64>,
    /// The back ends that it ran on, with a rough time even where that is mostly the clock's.
    pub ran_on: IndexMap<BackendName, f64>,
    pub nanoseconds: IndexMap<BackendName, Option<f64>>,
    /// A unit, and how many of it one iteration processes.
    pub throughput: Option<(String, u64)>,
    pub costliest: Option<Costliest>,
    /// Why a figure is missing, by its back end or by its own name.
    pub errors: IndexMap<String, String>,
}

/// A count for one iteration.
#[derive(Clone, Copy)]
pub struct CaseCount {
    pub mean: f64,
    /// How far hash seeds and addresses alone may move it, if they do.
    pub margin: Option<f64>,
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
        let varying = rows
            .iter()
            .filter(|row| {
                row.instructions
                    .iter()
                    .chain(&row.native_instructions)
                    .any(|count| count.margin.is_some())
            })
            .count();
        caveats.extend(Caveat::merged(
            rows.iter().filter(|row| row.is_emptied).map(|row| optimized_away().about(&row.name)),
        ));
        if varying > 0 {
            let message = format!(
                "The counts of {varying} of the cases, marked ~, vary with hash seeds and addresses, \
                 and so are not exact. Fixed seeds, for hashers and random numbers, would make them so."
            );
            caveats.push(CaveatKind::VaryingCounts.says(message));
        }
        Self { packages, backends, rows, caveats }
    }

    /// Whether it was to measure, and no case ran on any back end.
    pub fn has_failed(&self) -> bool {
        !self.backends.is_empty()
            && !self.rows.is_empty()
            && self.rows.iter().all(|row| row.ran_on.is_empty())
    }
}

/// Whether an iteration is no more than the harness's own loop, with none of the library in it.
pub fn is_emptied(profile: &Profile, iterations: u64) -> bool {
    const MOST_INSTRUCTIONS: u64 = 20;
    let is_tiny = profile
        .total(&Metric::INSTRUCTIONS)
        .is_some_and(|total| total as u64 <= MOST_INSTRUCTIONS * iterations);
    is_tiny
        && summary(profile, &Metric::INSTRUCTIONS, Scope::Recorded)
            .is_some_and(|found| found.outside == found.total)
}

pub fn optimized_away() -> Caveat {
    CaveatKind::OptimizedAway
        .says("None of the library runs, and next to nothing else, so the compiler has probably removed the work.")
        .with_remedy("Return the result from the routine, and pass its inputs through `black_box`.")
}

impl CaseRow {
    pub fn new(bench: &str, name: &str) -> Self {
        Self { bench: bench.to_owned(), name: name.to_owned(), ..Self::default() }
    }

    /// Where there are counts of both kinds, wasm's name the costliest function.
    pub fn add_counts(&mut self, profile: &Profile, iterations: u64) {
        let per_iteration = |total: i64| total as f64 / iterations as f64;
        let count =
            summary(profile, &Metric::INSTRUCTIONS, Scope::Recorded).map(|counted| CaseCount {
                mean: per_iteration(counted.total),
                margin: counted.total_margin.map(per_iteration),
            });
        let Some(facts) = &profile.facts else { return };
        if facts.backend == BackendName::NATIVE {
            self.native_instructions = count;
        } else {
            self.instructions = count;
            self.allocations = profile.total(&Metric::ALLOC_OBJECTS).map(per_iteration);
        }
        if facts.backend != BackendName::NATIVE || self.instructions.is_none() {
            self.costliest = Costliest::of(profile, &Metric::INSTRUCTIONS);
        }
        self.is_emptied |= is_emptied(profile, iterations);
        self.errors.extend(
            facts.counting.why_no_allocations.clone().map(|why| ("allocations".to_owned(), why)),
        );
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

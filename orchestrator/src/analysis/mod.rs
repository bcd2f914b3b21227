//! Pure functions from profiles to answers.

mod attribution;
mod backends;
mod benches;
mod buckets;
mod budget;
mod callers;
mod case_trials;
mod caveats;
mod diff;
mod flame;
mod graph;
mod lines;
mod lookup;
mod noise;
mod paired;
mod paths;
mod runs;
mod scoped;
mod selection;
mod statistics;
mod summary;
mod threads;
mod trial;
mod unplaced;
mod verdict;
mod view;

pub use backends::{BackendRow, Backends, Extra, ExtraPart, Proof, compare_backends, time_ratio};
pub use benches::{BenchTable, CaseRow, Costliest};
pub use buckets::{ALLOCATION, UserBuckets};
pub use budget::{
    BudgetOutcome, BudgetReport, BudgetReports, Growth, Measurement, Standing, WorkloadBudget,
};
pub use callers::{Callers, Link, Links, callers_in_each};
pub use case_trials::{CaseTrial, CaseTrials};
pub use caveats::{between_backends, between_builds};
pub use diff::{Change, Comparison, Diff, Method, Pair, diff};
pub use flame::{Flame, FlameNode};
pub use graph::{Graph, GraphLimits, graph};
pub use lines::{FileLines, LineColumn, Lines, lines};
pub use lookup::find_function;
pub use paired::{CONFIDENCE, PairSource, PairedChange, measure_pairs};
pub use paths::LIBRARY;
pub use runs::Runs;
pub use selection::{labels_of, select};
pub use summary::{Calls, Summary, SummaryRow, summarize};
pub use trial::{BackendTrial, FunctionChanges, Pairing, Timed, Trial};
pub use verdict::Verdict;
pub use view::{Scope, View};

//! Pure functions from profiles to answers.

mod attribution;
mod backends;
mod benches;
mod bisection;
mod buckets;
mod budget;
mod callers;
mod case_trials;
mod caveats;
mod diff;
mod flame;
mod graph;
mod growth;
mod lines;
mod lookup;
mod noise;
mod paired;
mod paths;
mod resources;
mod runs;
mod schedule;
mod scoped;
mod selection;
mod size;
mod statistics;
mod summary;
mod threads;
mod trial;
mod tuning;
mod unplaced;
mod verdict;
mod view;

pub use backends::{
    BackendRow, Backends, Cause, Extra, ExtraPart, Proof, compare_backends, time_ratio,
};
pub use benches::{BenchTable, CaseRow, Costliest};
pub use bisection::{Bisection, Probe, Step, search};
pub use buckets::{ALLOCATION, UserBuckets};
pub use budget::{
    BudgetOutcome, BudgetReport, BudgetReports, Growth, Measurement, Standing, WorkloadBudget,
};
pub use callers::{Callers, Link, Links, callers_in_each};
pub use case_trials::{CaseTrial, CaseTrials};
pub use caveats::{between_backends, between_builds};
pub use diff::{BY_LAYOUT, Change, Comparison, Diff, Method, Pair, diff};
pub use flame::{Flame, FlameNode};
pub use graph::{Graph, GraphLimits, graph};
pub use growth::{CostGrowth, Growths, MIN_SIZES, PROJECTED_FACTOR, Place, Scaling};
pub use lines::{FileLines, LineColumn, Lines, lines};
pub use lookup::find_function;
pub use paired::{CONFIDENCE, PairOfRuns, PairedChange, Resolution};
pub use paths::LIBRARY;
pub use resources::{Resource, ResourceSeries, Resources, Trend};
pub use runs::Runs;
pub use schedule::{MIN_LAYOUTS, PairSource, measure_pairs};
pub use selection::{labels_of, select};
pub use size::{Machinery, SizeRow, Sizes};
pub use summary::{Calls, Summary, SummaryRow, summarize};
pub use trial::{BackendTrial, FunctionChanges, Pairing, Timed, Trial};
pub use tuning::{
    Goal, Measured, Options, Search, Tuning, Variant, Workbench, consequences, hot_crates,
};
pub use verdict::Verdict;
pub use view::{Scope, View};

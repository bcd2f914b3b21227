//! Pure functions from profiles to answers.

mod attribution;
mod backends;
mod benches;
mod bisection;
mod buckets;
mod budget;
mod callers;
mod caveats;
mod diff;
mod findings;
mod flame;
mod function_changes;
mod graph;
mod growth;
mod lines;
mod lookup;
mod loops;
mod machine_code;
mod moves;
mod namesakes;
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
mod timed;
pub(crate) mod trial;
mod tuning;
mod unplaced;
mod verdict;
mod view;

pub use backends::{
    BackendRow, Backends, Cause, Extra, ExtraPart, Proof, compare_backends, time_ratio,
};
pub use benches::{BenchTable, CaseCount, CaseRow, Costliest, is_emptied, optimized_away};
pub use bisection::{Bisection, Step};
pub use buckets::{ALLOCATION, UserBuckets};
pub use budget::{
    ALLOCATOR_ROW, BudgetOutcome, BudgetReport, BudgetReports, Growth, Measurement, Standing,
    WorkloadBudget,
};
pub use callers::{Callers, Link, Links, callers_in_each};
pub use caveats::{
    between_backends, between_builds, different_toolchain, merge as merge_caveats, not_counted,
    one_sided, output_changed,
};
pub use diff::{BY_LAYOUT, Change, Comparison, Diff, Method, Pair, diff};
pub use findings::{Advice, Coverage, Finding, Observed, Site};
pub use flame::{Flame, FlameNode};
pub use function_changes::{FunctionChanges, WORK};
pub use graph::{Graph, GraphLimits, graph};
pub use growth::{CostGrowth, Growths, MIN_SIZES, PROJECTED_FACTOR, Place, Scaling};
pub use lines::{FileLines, LineColumn, Lines, lines};
pub use lookup::find_function;
pub use loops::Loop;
pub use machine_code::{CodeSearch, CostedInstruction, MachineCode};
pub use moves::{Move, MoveKind};
pub use paired::{CONFIDENCE, PairOfRuns, PairedChange, Resolution};
pub use paths::LIBRARY;
pub use resources::{Resource, ResourceSeries, Resources, Trend};
pub use runs::Runs;
pub use schedule::{MIN_LAYOUTS, Series};
pub use selection::{labels_of, select};
pub use size::{Machinery, OwnLine, Retained, SizeRow, Sizes, Way};
pub use summary::{Calls, Summary, SummaryRow, summarize};
pub use timed::{Pairing, Timed};
pub use trial::{
    BackendTrial, BenchmarkTrial, Check, Evidence, Gate, Outcome, OutputCheck, Trial, WorkChanges,
};
pub use tuning::{
    Goal, Measured, Options, Search, SettingStep, Tuning, Variant, consequences, hot_crates,
    setting_steps,
};
pub use verdict::{SAME_WITHIN, Verdict};
pub use view::{Scope, View};

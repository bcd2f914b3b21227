//! Pure functions from profiles to answers.

mod attribution;
mod buckets;
mod budget;
mod caveats;
mod diff;
mod lookup;
mod paired;
mod runs;
mod selection;
mod statistics;
mod summary;
mod trial;
mod verdict;
mod view;

pub use buckets::{ALLOCATION, UserBuckets};
pub use budget::{Budget, BudgetReport, Counts, Growth, Measurement, Standing};
pub use caveats::between_backends;
pub use diff::{Change, Comparison, Diff, Pair, diff};
pub use lookup::find_function;
pub use paired::{PairSource, PairedChange, measure_pairs};
pub use runs::Runs;
pub use selection::select;
pub use summary::{Calls, Summary, SummaryRow, summarize};
pub use trial::{BackendTrial, FunctionChanges, Pairing, SizePolicy, Timed, Trial};
pub use verdict::Verdict;
pub use view::{Scope, View};

//! Pure functions from profiles to answers.

mod attribution;
mod buckets;
mod caveats;
mod diff;
mod runs;
mod selection;
mod statistics;
mod summary;
mod verdict;
mod view;

pub use buckets::{ALLOCATION, UserBuckets};
pub use caveats::between_backends;
pub use diff::{Change, Comparison, Diff, Pair, diff};
pub use runs::Runs;
pub use selection::select;
pub use summary::{Calls, Summary, SummaryRow, summarize};
pub use verdict::Verdict;
pub use view::{Scope, View};

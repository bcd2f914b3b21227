//! Pure functions from profiles to answers.

mod attribution;
mod buckets;
mod caveats;
mod diff;
mod statistics;
mod summary;
mod verdict;
mod view;

pub use buckets::{ALLOCATION, UserBuckets};
pub use caveats::between_backends;
pub use diff::{Change, Comparison, Diff, Pair, diff};
pub use summary::{Calls, Summary, SummaryRow, summarize};
pub use verdict::Verdict;
pub use view::{Scope, View};

//! Turns a process's history into series, each with a trend.

mod trend;

use trend::Tolerance;
pub use trend::Trend;
use twinprof_model::profile::{Caveat, CaveatKind, Held, History, Moment};

use super::statistics::median;

/// The result of `resources`.
pub struct Resources {
    pub subject: String,
    pub seconds: Vec<f64>,
    pub own: Vec<ResourceSeries>,
    /// The series of the child processes. Empty if there were none.
    pub children: Vec<ResourceSeries>,
    pub has_ended: bool,
    pub caveats: Vec<Caveat>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    PssBytes,
    RssBytes,
    LinearMemoryBytes,
    Threads,
    Descriptors,
    /// Of one core.
    CpuPercent,
    /// Only of the children.
    Processes,
}

pub struct ResourceSeries {
    pub resource: Resource,
    /// The value at each moment in [`Resources::seconds`].
    pub values: Vec<f64>,
    pub trend: Trend,
    /// The change per second. `None` if there are too few values.
    pub rate: Option<f64>,
    /// The median, or for CPU the mean.
    pub typical: f64,
}

impl Resource {
    pub fn is_memory(self) -> bool {
        matches!(self, Self::PssBytes | Self::RssBytes | Self::LinearMemoryBytes)
    }

    fn tolerance(self) -> Tolerance {
        match self {
            Self::CpuPercent => Tolerance { least: 3.0, share: 0.2, is_noisy: true },
            _ if self.is_memory() => Tolerance { least: 100e3, share: 0.005, is_noisy: false },
            _ => Tolerance { least: 0.5, share: 0.0, is_noisy: false },
        }
    }
}

impl Resources {
    /// Builds the series. `history` needs two moments, since the first only starts the CPU's clock.
    pub fn new(subject: String, history: &History) -> Self {
        let moments = &history.moments[1..];
        let seconds = Vec::from_iter(moments.iter().map(|moment| moment.seconds));
        let series = |resource, values| ResourceSeries::new(resource, &seconds, values);
        let series_of = |resource, value: &dyn Fn(&Moment) -> u64| {
            series(resource, moments.iter().map(|moment| value(moment) as f64).collect())
        };
        let of = |part: fn(&Moment) -> Held| {
            let busy = history.moments.windows(2).map(|pair| {
                let spent_ns = part(&pair[1]).cpu_ns.saturating_sub(part(&pair[0]).cpu_ns);
                spent_ns as f64 / 1e7 / (pair[1].seconds - pair[0].seconds)
            });
            let rss = series_of(Resource::RssBytes, &|moment| part(moment).rss_bytes);
            // PSS also moves whenever another process maps the same libraries.
            let mut pss = series_of(Resource::PssBytes, &|moment| part(moment).pss_bytes);
            pss.trend = rss.trend;
            let threads = series_of(Resource::Threads, &|moment| part(moment).threads);
            let descriptors = series_of(Resource::Descriptors, &|moment| part(moment).descriptors);
            vec![pss, rss, threads, descriptors, series(Resource::CpuPercent, busy.collect())]
        };

        let mut own = of(|moment| moment.own);
        if moments.iter().any(|moment| moment.linear_memory_bytes.is_some()) {
            own.insert(
                2,
                series_of(Resource::LinearMemoryBytes, &|moment| {
                    moment.linear_memory_bytes.unwrap_or(0)
                }),
            );
        }
        let mut children = Vec::new();
        let has_used_cpu =
            |moment: &Moment| moment.children.cpu_ns > history.moments[0].children.cpu_ns;
        if moments.iter().any(|moment| moment.child_count > 0 || has_used_cpu(moment)) {
            children = of(|moment| moment.children);
            children.push(series_of(Resource::Processes, &|moment| moment.child_count as u64));
        }
        let caveats = notes(history, own[0].rate.is_none()).collect();
        Self { subject, seconds, own, children, has_ended: history.has_ended, caveats }
    }
}

fn notes(history: &History, is_short: bool) -> impl Iterator<Item = Caveat> {
    let short = "That was too short for a trend, which takes half a second. If it ended by itself, \
                 make it repeat its work; otherwise raise --seconds.";
    let unread = "Some child processes may not be read by this user, and are left out.";
    let refused =
        history.refusal.as_ref().map(|why| format!("It could not be read any longer: {why}."));
    let caveats = [
        is_short.then(|| CaveatKind::TooShort.says(short)),
        history.has_unreadable_children.then(|| CaveatKind::Unreadable.says(unread)),
        refused.map(|message| CaveatKind::Unreadable.says(message)),
    ];
    caveats.into_iter().flatten()
}

impl ResourceSeries {
    fn new(resource: Resource, seconds: &[f64], values: Vec<f64>) -> Self {
        let (trend, rate) = trend::judge(seconds, &values, resource.tolerance());
        let typical = match resource {
            Resource::CpuPercent => trend::mean_over_time(seconds, &values),
            _ => median(&values).unwrap_or(0.0).round(),
        };
        Self { resource, values, trend, rate, typical }
    }
}

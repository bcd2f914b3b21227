//! Turns a process's history into series, each with a trend.

mod trend;

use super::statistics::median;
use trend::Tolerance;
pub use trend::Trend;
use twinprof_model::profile::{Caveat, History, Moment};
use twinprof_model::profile::{CaveatKind, Held};

/// The result of `resources`.
pub struct Resources {
    pub subject: String,
    pub seconds: Vec<f64>,
    pub own: Vec<ResourceSeries>,
    /// Empty if it had none.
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
    /// One for each of the seconds.
    pub values: Vec<f64>,
    pub trend: Trend,
    /// For each second. `None` if there are too few values.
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
    /// The first moment only starts the CPU's clock, so there must be two.
    pub fn new(subject: String, history: &History) -> Self {
        let moments = &history.moments[1..];
        let seconds = Vec::from_iter(moments.iter().map(|it| it.seconds));
        let series = |resource, values| ResourceSeries::new(resource, &seconds, values);
        let each = |resource, value: &dyn Fn(&Moment) -> u64| {
            series(resource, moments.iter().map(|it| value(it) as f64).collect())
        };
        let of = |part: fn(&Moment) -> Held| {
            let busy = history.moments.windows(2).map(|it| {
                let spent_ns = part(&it[1]).cpu_ns.saturating_sub(part(&it[0]).cpu_ns);
                spent_ns as f64 / 1e7 / (it[1].seconds - it[0].seconds)
            });
            let rss = each(Resource::RssBytes, &|it| part(it).rss_bytes);
            // PSS also moves whenever another process maps the same libraries.
            let mut pss = each(Resource::PssBytes, &|it| part(it).pss_bytes);
            pss.trend = rss.trend;
            let threads = each(Resource::Threads, &|it| part(it).threads);
            let descriptors = each(Resource::Descriptors, &|it| part(it).descriptors);
            vec![pss, rss, threads, descriptors, series(Resource::CpuPercent, busy.collect())]
        };

        let mut own = of(|it| it.own);
        if moments.iter().any(|it| it.linear_memory_bytes.is_some()) {
            own.insert(
                2,
                each(Resource::LinearMemoryBytes, &|it| it.linear_memory_bytes.unwrap_or(0)),
            );
        }
        let mut children = Vec::new();
        let has_used_cpu = |it: &Moment| it.children.cpu_ns > history.moments[0].children.cpu_ns;
        if moments.iter().any(|it| it.child_count > 0 || has_used_cpu(it)) {
            children = of(|it| it.children);
            children.push(each(Resource::Processes, &|it| it.child_count as u64));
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
    let all = [
        is_short.then(|| CaveatKind::TooShort.says(short)),
        history.has_unreadable_children.then(|| CaveatKind::Unreadable.says(unread)),
        refused.map(|message| CaveatKind::Unreadable.says(message)),
    ];
    all.into_iter().flatten()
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

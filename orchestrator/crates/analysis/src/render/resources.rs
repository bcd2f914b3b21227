//! What `resources` says.

use super::document::{Block, Document, Role, Table};
use super::numbers::{grouped, size, sparkline, time};
use super::{Page, json, with_caveats};
use crate::analysis::{Resource, ResourceSeries, Resources, Trend};

const BARS: usize = 30;

pub struct ResourcesPage {
    pub found: Resources,
    /// The command that counts the allocations, if the subject is a workload.
    pub record: Option<String>,
}

impl Page for ResourcesPage {
    type Json = json::Resources;

    fn document(&self) -> Document {
        let Self { found, record } = self;
        let mut body = vec![Block::Heading(vec![headline(found)], vec![facts(found)])];
        body.extend(parts(found).map(|(title, series)| Block::Table(table(title, series))));
        let mut document = with_caveats(&found.caveats, body);
        let leaks =
            |series: &ResourceSeries| series.resource.is_memory() && series.trend == Trend::Grows;
        let leaks = parts(found).any(|(_, series)| series.iter().any(leaks));
        document.extend(leaks.then(|| match record {
            Some(record) => Block::Next(vec![format!(
                "twinprof {record} && twinprof summary --metric inuse_space"
            )]),
            None => Block::line(
                "To find who holds the memory, do the same work in a workload: `twinprof record both \
                 --alloc`, and then `twinprof summary --metric inuse_space`.",
            ),
        }));
        document
    }

    fn json(&self) -> Self::Json {
        (&self.found).into()
    }
}

pub fn parts(found: &Resources) -> impl Iterator<Item = (&'static str, &[ResourceSeries])> {
    let parts = [("the process", &found.own[..]), ("its children", &found.children[..])];
    parts.into_iter().filter(|(_, series)| !series.is_empty())
}

pub fn headline(found: &Resources) -> String {
    let having = |trend: Trend| {
        let sides = [("", &found.own), ("its children's ", &found.children)];
        let all_series = sides
            .into_iter()
            .flat_map(|(whose, side)| side.iter().map(move |series| (whose, series)));
        let shown = all_series
            .filter(|(_, series)| series.trend == trend && series.resource != Resource::PssBytes);
        // CPU is a rate already, and may wander without any leak.
        let shown = shown
            .filter(|(_, series)| trend == Trend::Grows || series.resource != Resource::CpuPercent);
        let describe = |(whose, series): (&str, &ResourceSeries)| {
            let name = if series.resource == Resource::RssBytes {
                "memory"
            } else {
                label(series.resource)
            };
            let rate = (trend == Trend::Grows).then(|| format!(" ({})", rate(series)));
            format!("{whose}{name}{}", rate.unwrap_or_default())
        };
        Some(Vec::from_iter(shown.map(describe)).join(", ")).filter(|names| !names.is_empty())
    };
    match [Trend::Grows, Trend::Unclear, Trend::Plateau].map(having) {
        _ if found.own[0].rate.is_none() => "UNCLEAR: too short for a trend.".to_owned(),
        [Some(names), ..] => format!("GROWS: {names}."),
        [_, Some(names), _] => {
            format!("UNCLEAR: {names}. Follow it for longer, or leave out its start with --settle.")
        }
        [.., Some(names)] => format!("NOTHING GROWS. Changed and then stayed: {names}."),
        _ => "NOTHING GROWS.".to_owned(),
    }
}

pub fn facts(Resources { subject, seconds, has_ended, .. }: &Resources) -> String {
    let [from, to] = [seconds[0], seconds[seconds.len() - 1]].map(|second| time(second * 1e9));
    let ending = if *has_ended { ", when it ended" } else { "" };
    format!("{subject} · {} readings from {from} to {to}{ending}", grouped(seconds.len() as u64))
}

pub fn label(resource: Resource) -> &'static str {
    match resource {
        Resource::PssBytes => "PSS",
        Resource::RssBytes => "RSS",
        Resource::LinearMemoryBytes => "linear memory",
        Resource::Threads => "threads",
        Resource::Descriptors => "descriptors",
        Resource::CpuPercent => "CPU",
        Resource::Processes => "processes",
    }
}

pub fn amount(resource: Resource, value: f64) -> String {
    match resource {
        Resource::CpuPercent => format!("{value:.1}%"),
        _ if resource.is_memory() => size(value as u64),
        _ if value < 100.0 && value.fract() != 0.0 => format!("{value:.1}"),
        _ => grouped(value.round() as u64),
    }
}

pub fn trend(series: &ResourceSeries) -> String {
    let name = format!("{:?}", series.trend).to_lowercase();
    if series.trend == Trend::Grows { format!("{name}, {}", rate(series)) } else { name }
}

fn rate(series: &ResourceSeries) -> String {
    let rate = series.rate.unwrap_or(0.0);
    format!("{}{}/s", if rate < 0.0 { "-" } else { "+" }, amount(series.resource, rate.abs()))
}

/// At most `count` values, each the mean of its part. A single reading of CPU time means little.
pub fn smoothed(values: &[f64], count: usize) -> Vec<f64> {
    let count = count.min(values.len());
    let part =
        |index: usize| &values[index * values.len() / count..(index + 1) * values.len() / count];
    (0..count).map(|index| part(index).iter().sum::<f64>() / part(index).len() as f64).collect()
}

fn table(title: &str, all_series: &[ResourceSeries]) -> Table {
    let row = |series: &ResourceSeries| {
        let bars = smoothed(&series.values, BARS);
        let values = if series.resource == Resource::CpuPercent { &bars } else { &series.values };
        let figures = [values[0], series.typical, values[values.len() - 1]];
        let [first, typical, last] = figures.map(|value| amount(series.resource, value).into());
        // Stretching a flat line to the full height would make its noise look like a change.
        let drawn = if series.trend == Trend::Flat {
            "▁".repeat(bars.len())
        } else {
            sparkline(&bars, bars.iter().copied().fold(f64::MAX, f64::min))
        };
        vec![
            label(series.resource).into(),
            first,
            typical,
            last,
            drawn.into(),
            trend(series).into(),
        ]
    };
    let numbers = ["first", "typical", "last"].map(|title| (title, Role::Number));
    let columns = [(title, Role::Name)].into_iter().chain(numbers);
    Table::new(columns.chain([("", Role::Text), ("trend", Role::Text)]), all_series.iter().map(row))
}

//! What `resources` says.

use super::document::{Block, Document, Role, Table};
use super::numbers::{grouped, size, sparkline, time};
use super::{Page, json, with_caveats};
use crate::analysis::{Resource, ResourceSeries, Resources, Trend};

const BARS: usize = 30;

pub struct ResourcesPage {
    pub found: Resources,
    /// For a workload: the command that counts its allocations.
    pub record: Option<String>,
}

impl Page for ResourcesPage {
    type Json = json::Resources;

    fn document(&self) -> Document {
        let Self { found, record } = self;
        let mut body = vec![Block::Heading(vec![headline(found)], vec![facts(found)])];
        body.extend(parts(found).map(|(title, all)| Block::Table(table(title, all))));
        let mut document = with_caveats(&found.caveats, body);
        let leaks = |it: &ResourceSeries| it.resource.is_memory() && it.trend == Trend::Grows;
        let leaks = parts(found).any(|(_, all)| all.iter().any(leaks));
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
    let all = [("the process", &found.own[..]), ("its children", &found.children[..])];
    all.into_iter().filter(|(_, series)| !series.is_empty())
}

pub fn headline(found: &Resources) -> String {
    let having = |trend: Trend| {
        let sides = [("", &found.own), ("its children's ", &found.children)];
        let all = sides.into_iter().flat_map(|(whose, all)| all.iter().map(move |it| (whose, it)));
        let shown = all.filter(|(_, it)| it.trend == trend && it.resource != Resource::PssBytes);
        // CPU is a rate already, and may wander without any leak.
        let shown =
            shown.filter(|(_, it)| trend == Trend::Grows || it.resource != Resource::CpuPercent);
        let describe = |(whose, it): (&str, &ResourceSeries)| {
            let name =
                if it.resource == Resource::RssBytes { "memory" } else { label(it.resource) };
            let rate = (trend == Trend::Grows).then(|| format!(" ({})", rate(it)));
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
    let [from, to] = [seconds[0], seconds[seconds.len() - 1]].map(|it| time(it * 1e9));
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
    let part = |it: usize| &values[it * values.len() / count..(it + 1) * values.len() / count];
    (0..count).map(|it| part(it).iter().sum::<f64>() / part(it).len() as f64).collect()
}

fn table(title: &str, all: &[ResourceSeries]) -> Table {
    let row = |it: &ResourceSeries| {
        let bars = smoothed(&it.values, BARS);
        let values = if it.resource == Resource::CpuPercent { &bars } else { &it.values };
        let figures = [values[0], it.typical, values[values.len() - 1]];
        let [first, typical, last] = figures.map(|value| amount(it.resource, value).into());
        // Stretching a flat line to the full height would make its noise look like a change.
        let drawn = if it.trend == Trend::Flat {
            "▁".repeat(bars.len())
        } else {
            sparkline(&bars, bars.iter().copied().fold(f64::MAX, f64::min))
        };
        vec![label(it.resource).into(), first, typical, last, drawn.into(), trend(it).into()]
    };
    let numbers = ["first", "typical", "last"].map(|title| (title, Role::Number));
    let columns = [(title, Role::Name)].into_iter().chain(numbers);
    Table::new(columns.chain([("", Role::Text), ("trend", Role::Text)]), all.iter().map(row))
}

//! A page with a plot of each resource over time. It needs no script.

use crate::analysis::{Resource, ResourceSeries, Resources, Trend};
use crate::render::markup::escape;
use crate::render::numbers::time;
use crate::render::resources::{amount, facts, headline, label, parts, smoothed, trend};

const CPU_POINTS: usize = 60;
/// The axis goes this far above the largest value, or a flat line would look like its upper edge.
const HEADROOM: f64 = 1.2;

pub fn plots(found: &Resources) -> String {
    let part = |(title, all_series): (&str, &[ResourceSeries])| {
        let plots = String::from_iter(all_series.iter().map(|series| plot(series, &found.seconds)));
        format!(
            "<section class=\"card\"><h2>Of {title}</h2><div class=\"plots\">\n{plots}</div></section>\n"
        )
    };
    let caveats =
        found.caveats.iter().map(|caveat| format!("<li>{}</li>", escape(&caveat.to_string())));
    super::fill(include_str!("plots.html"), |name| {
        Some(match name {
            "title" => escape(&found.subject),
            "style" => [include_str!("page.css"), include_str!("plots.css")].concat(),
            "headline" => escape(&headline(found)),
            "facts" => escape(&facts(found)),
            "caveats" => caveats.clone().collect(),
            "plots" => parts(found).map(part).collect(),
            _ => return None,
        })
    })
}

/// Plots one series. The axis starts at 0, so that the slope is not overstated.
fn plot(series: &ResourceSeries, seconds: &[f64]) -> String {
    let count = if series.resource == Resource::CpuPercent { CPU_POINTS } else { usize::MAX };
    let (values, moments) = (smoothed(&series.values, count), smoothed(seconds, count));
    let most = values.iter().copied().fold(1.0, f64::max);
    let top = (most * HEADROOM).ceil();
    let (from, to) = (seconds[0], seconds[seconds.len() - 1]);
    let point = |(second, value): (&f64, &f64)| {
        format!(
            "{:.1},{:.1} ",
            1000.0 * (second - from) / (to - from).max(1e-9),
            100.0 * (1.0 - value / top)
        )
    };
    format!(
        "<figure class=\"{class}\"><figcaption><b>{name}</b> {trend}<span>typically {typical}</span></figcaption>\
         <small>{most}</small><svg viewBox=\"0 0 1000 100\" preserveAspectRatio=\"none\" role=\"img\" \
         aria-label=\"{name} over time, from 0 to {most}\"><polyline points=\"{points}\"/></svg>\
         <small>{from}<span>{to}</span></small></figure>\n",
        class = if series.trend == Trend::Grows { "grows" } else { "" },
        name = label(series.resource),
        trend = trend(series),
        typical = amount(series.resource, series.typical),
        most = amount(series.resource, top),
        points = String::from_iter(moments.iter().zip(&values).map(point)),
        from = time(from * 1e9),
        to = time(to * 1e9),
    )
}

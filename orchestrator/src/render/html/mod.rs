//! The HTML report: one page that holds its own style, script and data. data.js describes the data.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::json::{caveats, number};
use super::{Page, Report, markup, summary, svg, verdict};
use crate::analysis::{FlameNode, Graph, Summary, SummaryRow};

/// Each needs only those before it.
const MODULES: [&str; 16] = [
    include_str!("data.js"),
    include_str!("format.js"),
    include_str!("names.js"),
    include_str!("dom.js"),
    include_str!("table.js"),
    include_str!("colours.js"),
    include_str!("flame-tree.js"),
    include_str!("flame-paint.js"),
    include_str!("flame-text.js"),
    include_str!("flame.js"),
    include_str!("functions.js"),
    include_str!("callers.js"),
    include_str!("diff.js"),
    include_str!("backends.js"),
    include_str!("switches.js"),
    include_str!("main.js"),
];

/// Gathers the page's views one at a time, so that their profiles need not all be in memory.
#[derive(Default)]
pub struct HtmlPage {
    names: IndexSet<String>,
    kinds: IndexSet<String>,
    views: Vec<Value>,
}

impl HtmlPage {
    fn name(&mut self, name: &str) -> usize {
        self.names.insert_full(name.to_owned()).0
    }

    /// One setting of the page's switches. The first is shown first.
    pub fn add_view(&mut self, summary: &Summary, graph: &Graph) {
        let number = |value: i64| number(value, summary.metric);
        let function = |row: &SummaryRow| {
            let remarks = summary::remarks(row, summary.total).join(", ");
            json!([
                self.name(&row.name),
                number(row.own),
                number(row.charged),
                number(row.cumulative),
                remarks
            ])
        };
        let functions = Value::from_iter(summary.rows.iter().map(function));
        let node = |node: &FlameNode| {
            let (name, kind) = &graph.labels[node.label];
            json!([
                node.depth,
                self.name(name),
                self.kinds.insert_full(kind.clone()).0,
                number(node.value),
                node.before.map(number)
            ])
        };
        let nodes = Value::from_iter(graph.flame.nodes.iter().map(node));
        let call = |(ends, value): &([u32; 2], i64)| {
            let [caller, callee] = ends.map(|label| self.name(&graph.labels[label as usize].0));
            json!([caller, callee, number(*value)])
        };
        let calls = Value::from_iter(graph.calls.iter().map(call));
        let omissions =
            Some(svg::omissions(&graph.flame).join(" ")).filter(|text| !text.is_empty());
        self.views.push(json!({
            "backend": summary.facts.map(|facts| facts.backend),
            "metric": summary.metric.name,
            "unit": summary.metric.unit.name(),
            "phase": summary.selection.phase,
            "libraryOnly": graph.library_only,
            "facts": summary::facts(summary),
            "namespace": summary.namespace,
            "total": number(summary.total),
            "outside": number(summary.outside),
            "leftOut": {"functions": summary.left_out.0, "value": number(summary.left_out.1)},
            "functions": functions,
            "buckets": Value::from_iter(summary.buckets.iter().map(|(name, value)| json!([name, number(*value)]))),
            "flame": {"nodes": nodes, "total": number(graph.flame.total), "beforeTotal": graph.flame.before_total.map(number), "pruned": omissions},
            "calls": calls,
            "callsLeftOut": graph.calls_left_out,
            "caveats": caveats(&summary.caveats),
        }));
    }

    pub fn finish(self, report: &Report) -> String {
        let data = json!({
            "title": report.title(),
            "verdict": verdict::sentences(report),
            "names": self.names,
            "kinds": self.kinds,
            "views": self.views,
            "diff": report.diff.as_ref().map(Page::json),
            "backends": report.backends.as_ref().map(Page::json),
        });
        // In one pass, since a name may look like a placeholder.
        let pieces =
            include_str!("page.html").split("{{").map(|piece| match piece.split_once("}}") {
                Some(("title", rest)) => markup::escape(&report.title()) + rest,
                Some(("style", rest)) => include_str!("page.css").to_owned() + rest,
                Some(("data", rest)) => markup::json_in_script(&data) + rest,
                Some(("script", rest)) => script() + rest,
                _ => piece.to_owned(),
            });
        pieces.collect()
    }
}

/// The modules as one script, which a page can hold.
fn script() -> String {
    let lines = MODULES
        .iter()
        .flat_map(|module| module.lines())
        .filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}

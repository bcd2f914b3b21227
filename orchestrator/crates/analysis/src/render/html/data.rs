//! What the page holds for its script. data.js gives the same types to the type checker.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::BackendName;

use crate::analysis::{self, Graph, Summary, SummaryRow};
use crate::render::json::{self, Amount, Caveat, Measure};
use crate::render::{Page, Report, summary, svg, verdict};

/// The data inside an HTML report. It is for that page's script, and may change with any release.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PageData {
    title: String,
    verdict: Vec<String>,
    /// Another tool made the profile.
    is_foreign: bool,
    #[serde(flatten)]
    views: PageViews,
    diff: Option<json::Diff>,
    backends: Option<json::Backends>,
}

/// Views name functions and kinds of frame by their index in `names` and `kinds`.
#[derive(Default, Serialize, JsonSchema)]
pub struct PageViews {
    names: IndexSet<String>,
    kinds: IndexSet<String>,
    views: Vec<PageView>,
    /// The lines, machine code and findings of the costliest functions.
    pub details: Vec<json::Lines>,
}

/// One setting of the page's switches.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct PageView {
    backend: Option<BackendName>,
    #[serde(flatten)]
    measure: Measure,
    phase: Option<String>,
    library_only: bool,
    facts: Vec<String>,
    namespace: Vec<String>,
    total: Amount,
    outside: Amount,
    left_out: LeftOut,
    functions: Vec<PageFunction>,
    buckets: Vec<(String, Amount)>,
    flame: Flame,
    calls: Vec<Call>,
    calls_left_out: usize,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct LeftOut {
    functions: usize,
    value: Amount,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Flame {
    nodes: Vec<FlameNode>,
    total: Amount,
    /// What is not drawn, in words.
    pruned: Option<String>,
}

/// Name, self, charged, cumulative, remarks. Rows are arrays to keep the page small.
#[derive(Serialize, JsonSchema)]
struct PageFunction(usize, Amount, Amount, Amount, String);

/// Depth, name, kind, value.
#[derive(Serialize, JsonSchema)]
struct FlameNode(usize, usize, usize, Amount);

/// Caller, callee, value.
#[derive(Serialize, JsonSchema)]
struct Call(usize, usize, Amount);

impl PageData {
    pub fn new(views: PageViews, report: &Report) -> Self {
        Self {
            title: report.title(),
            verdict: verdict::sentences(report),
            is_foreign: report.profiles.iter().all(|(_, profile)| profile.facts.is_none()),
            views,
            diff: report.diff.as_ref().map(Page::json),
            backends: report.backends.as_ref().map(Page::json),
        }
    }
}

impl PageViews {
    fn name(&mut self, name: &str) -> usize {
        self.names.insert_full(name.to_owned()).0
    }

    pub fn add(&mut self, summary: &Summary, graph: &Graph) {
        let amount = |value: i64| Amount::new(value, summary.metric);
        let function = |row: &SummaryRow| {
            let [own, charged, cumulative] = [row.own, row.charged, row.cumulative].map(amount);
            let remarks = summary::remarks(row, summary.total).join(", ");
            PageFunction(self.name(&row.name), own, charged, cumulative, remarks)
        };
        let functions = summary.rows.iter().map(function).collect();
        let node = |node: &analysis::FlameNode| {
            let (name, kind) = &graph.labels[node.label];
            let (name, kind) = (self.name(name), self.kinds.insert_full(kind.clone()).0);
            FlameNode(node.depth, name, kind, amount(node.value))
        };
        let flame = Flame {
            nodes: graph.flame.nodes.iter().map(node).collect(),
            total: amount(graph.flame.total),
            pruned: Some(svg::omissions(&graph.flame).join(" ")).filter(|text| !text.is_empty()),
        };
        let call = |(ends, value): &([u32; 2], i64)| {
            let [caller, callee] = ends.map(|label| self.name(&graph.labels[label as usize].0));
            Call(caller, callee, amount(*value))
        };
        let calls = graph.calls.iter().map(call).collect();
        let buckets = summary.buckets.iter().map(|(name, value)| (name.clone(), amount(*value)));
        self.views.push(PageView {
            backend: summary.facts.map(|facts| facts.backend),
            measure: summary.metric.into(),
            phase: summary.selection.phase.clone(),
            library_only: graph.library_only,
            facts: summary::facts(summary),
            namespace: summary.namespace.clone(),
            total: amount(summary.total),
            outside: amount(summary.outside),
            left_out: LeftOut { functions: summary.left_out.0, value: amount(summary.left_out.1) },
            functions,
            buckets: buckets.collect(),
            flame,
            calls,
            calls_left_out: graph.calls_left_out,
            caveats: json::caveats(&summary.caveats),
        });
    }
}

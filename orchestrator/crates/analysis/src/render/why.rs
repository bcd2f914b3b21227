//! What `why` says.

use indexmap::{IndexMap, IndexSet};

use super::document::{Block, Cell, Document, Role, Table};
use super::names::{file_and_line, shorten};
use super::numbers::plural;
use super::{Page, json, with_caveats};
use crate::analysis::{Advice, BenchmarkTrial, Finding, Site};

const HOTTEST_LINES: usize = 5;

impl Page for Advice {
    type Json = json::Why;

    fn document(&self) -> Document {
        let cases: IndexSet<_> = self.coverage.iter().filter_map(|run| run.case.as_ref()).collect();
        let from = if cases.is_empty() {
            String::new()
        } else {
            format!(", from {}", plural(cases.len(), "case"))
        };
        let library = if self.namespace.is_empty() {
            "the program".to_owned()
        } else {
            self.namespace.join(", ")
        };
        let library = self.filter.as_ref().map_or(library.clone(), |(part, _)| {
            format!("the functions of {library} whose names hold {part:?}")
        });
        let verdict = match self.findings.len() + self.left_out {
            0 => format!("Nothing to suggest in {library}{from}."),
            count => format!("{} to change in {library}{from}.", plural(count, "thing")),
        };
        let mut body = vec![Block::Heading(vec![verdict], Vec::new())];
        body.extend(
            (1..)
                .zip(&self.findings)
                .flat_map(|(number, finding)| blocks(number, finding, &self.namespace)),
        );
        if self.findings.is_empty() {
            body.extend(hottest(self));
        }
        let cut = (self.left_out > 0).then(|| {
            format!(
                "{} with smaller shares; --top 0 shows all.",
                plural(self.left_out, "more finding")
            )
        });
        let elsewhere = self
            .filter
            .iter()
            .filter(|(_, count)| *count > 0)
            .map(|(_, count)| format!("Other functions have {}.", plural(*count, "finding")));
        let closing: Vec<String> =
            cut.into_iter().chain(elsewhere).chain(unexplained(self, cases.len())).collect();
        body.extend((!closing.is_empty()).then_some(Block::Lines(closing)));
        with_caveats(&self.caveats, body)
    }

    fn json(&self) -> Self::Json {
        self.into()
    }
}

fn function_of(site: &Site, namespace: &[String]) -> String {
    shorten([&*site.function].into_iter(), namespace).concat()
}

pub fn blocks(number: usize, finding: &Finding, namespace: &[String]) -> Document {
    let (site, largest) = (&finding.site, &finding.sightings[0]);
    let shares = finding
        .shares()
        .into_iter()
        .filter_map(|(backend, share)| Some(format!("{:.0}% on {backend}", 100.0 * share?)));
    let gain = match shares.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "too few samples for a share".to_owned(),
        shares => format!("at most {shares}"),
    };
    let heading = vec![
        format!("{number}. {}", finding.title),
        file_and_line(&site.file, site.line),
        function_of(site, namespace),
        gain,
    ];
    let others = match finding.cases().len() {
        ..=1 => String::new(),
        count => format!(" (and {})", plural(count - 1, "other case")),
    };
    let place = largest.case.as_ref().map_or(format!("On {}", largest.backend), |case| {
        format!("In {case}{others}, on {}", largest.backend)
    });
    let source = finding.source.iter().map(|text| format!("{} │ {}", site.line, text.trim()));
    let lines = source.chain([format!("{place}: {}", largest.evidence), finding.change.to_owned()]);
    vec![Block::Heading(heading, lines.collect())]
}

/// Lists the lines with the largest share of any case.
fn hottest(advice: &Advice) -> Option<Block> {
    let mut lines = IndexMap::<&Site, f64>::new();
    for (site, share) in advice.coverage.iter().flat_map(|run| &run.hottest) {
        let most = lines.entry(site).or_default();
        *most = most.max(*share);
    }
    lines.sort_by(|_, a, _, b| b.total_cmp(a));
    let row = |(site, share): (&&Site, &f64)| {
        vec![
            format!("{:.0}%", 100.0 * share).into(),
            file_and_line(&site.file, site.line).into(),
            Cell::Function(function_of(site, &advice.namespace)),
        ]
    };
    let columns = [("up to", Role::Number), ("hottest lines", Role::Text), ("in", Role::Name)];
    (!lines.is_empty())
        .then(|| Block::Table(Table::new(columns, lines.iter().take(HOTTEST_LINES).map(row))))
}

fn unexplained(advice: &Advice, cases: usize) -> Option<String> {
    let mut by_backend = IndexMap::<_, Vec<f64>>::new();
    // Without counts most kinds were not looked for, which says nothing of the time's cause.
    let has_counts = advice.coverage.iter().any(|run| run.is_counted);
    for run in advice.coverage.iter().filter(|run| run.is_counted || !has_counts) {
        by_backend.entry(run.backend).or_default().extend(run.unexplained);
    }
    by_backend.retain(|_, shares| !shares.is_empty() && !advice.findings.is_empty());
    let mean = |shares: &[f64]| 100.0 * shares.iter().sum::<f64>() / shares.len() as f64;
    let parts: Vec<_> = by_backend
        .iter()
        .map(|(backend, shares)| format!("{:.0}% on {backend}", mean(shares)))
        .collect();
    let time = if cases > 1 { "an average case's time" } else { "the time" };
    (!parts.is_empty()).then(|| {
        format!(
            "Of {time}, {} is spread thinly, or has no cause that twinprof knows.",
            parts.join(" and ")
        )
    })
}

/// Names the findings that an edit removed.
pub fn removed(benchmarks: &[BenchmarkTrial]) -> Option<Block> {
    let lines = benchmarks.iter().flat_map(|benchmark| {
        benchmark.removed.iter().map(|Finding { title, site, .. }| {
            let (first, rest) = title.split_at(1);
            format!(
                "Gone: {}{rest}, in {}.",
                first.to_lowercase(),
                function_of(site, &benchmark.namespace)
            )
        })
    });
    let lines: IndexSet<String> = lines.collect();
    (!lines.is_empty()).then(|| Block::Lines(lines.into_iter().collect()))
}

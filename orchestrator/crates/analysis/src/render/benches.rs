//! What `benches` says.

use indexmap::{IndexMap, IndexSet};
use twinprof_model::profile::BackendName;

use super::document::{Block, Cell, Document, Role, Table};
use super::names::shorten;
use super::numbers::{compact, grouped, plural, time};
use super::{Page, json, with_caveats};
use crate::analysis::{BenchTable, CaseCount, CaseRow, Costliest};

const MISSING: &str = "-";
const NAMED_CASES: usize = 3;

impl Page for BenchTable {
    type Json = json::Benches;

    fn document(&self) -> Document {
        let suites = Vec::from_iter(self.rows.chunk_by(|a, b| a.bench == b.bench));
        let names = Vec::from_iter(suites.iter().map(|rows| &*rows[0].bench)).join(", ");
        if self.rows.is_empty() {
            return with_caveats(&self.caveats, Vec::new());
        }
        let cases = format!("{} from {names}", plural(self.rows.len(), "case"));
        let is_list = self.backends.is_empty();
        let what = if is_list { cases } else { format!("{cases}, for one iteration") };
        let mut body = vec![Block::Heading(vec![self.packages.join(", "), what], Vec::new())];
        for rows in &suites {
            body.extend(
                (suites.len() > 1).then(|| Block::Title(format!("--bench {}", rows[0].bench))),
            );
            body.push(if is_list {
                Block::Code(rows.iter().map(|row| row.name.clone()).collect())
            } else {
                Block::Table(table(rows, &self.backends))
            });
        }
        let errors = self
            .rows
            .iter()
            .flat_map(|row| row.errors.iter().map(|(what, why)| (&*row.name, &**what, &**why)));
        body.extend(reasons(errors));
        with_caveats(&self.caveats, body)
    }

    fn json(&self) -> Self::Json {
        self.into()
    }
}

fn table(rows: &[CaseRow], backends: &[BackendName]) -> Table {
    let has_native = rows.iter().any(|row| row.native_instructions.is_some());
    let has_wasm = rows.iter().any(|row| row.instructions.is_some());
    let shown = [has_wasm, has_native, has_wasm];
    let spelled = |count: CaseCount| {
        format!("{}{}", if count.margin.is_some() { "~" } else { "" }, count_of(count.mean))
    };
    let cells = |row: &CaseRow| {
        let counts = [
            row.instructions.map(spelled),
            row.native_instructions.map(spelled),
            row.allocations.map(count_of),
        ];
        let times = backends.iter().map(|backend| row.nanoseconds[backend].map(time));
        let figures = only(counts, shown).chain(times);
        let figures = figures.map(|figure| figure.unwrap_or(MISSING.to_owned()).into());
        let remarks = row.costliest.iter().map(costliest).chain(rate(row)).collect();
        [row.name.clone().into()]
            .into_iter()
            .chain(figures)
            .chain([Cell::Remarks(remarks)])
            .collect()
    };
    let counts = only(
        [
            if has_wasm && has_native { "instr. wasm" } else { "instructions" },
            "instr. native",
            "allocs",
        ],
        shown,
    );
    let numbers =
        counts.chain(backends.iter().map(|backend| backend.0)).map(|title| (title, Role::Number));
    let columns =
        [("case", Role::Name)].into_iter().chain(numbers).chain([("most is in", Role::Text)]);
    Table::new(columns, rows.iter().map(cells))
}

fn only<T>(cells: [T; 3], shown: [bool; 3]) -> impl Iterator<Item = T> {
    cells.into_iter().zip(shown).filter_map(|(cell, is_shown)| is_shown.then_some(cell))
}

/// An average of a few, such as the allocations of a growing buffer, need not be whole.
pub fn count_of(mean: f64) -> String {
    if mean < 10.0 && mean.fract() != 0.0 {
        format!("{mean:.2}")
    } else {
        grouped(mean.round() as i128)
    }
}

fn costliest(Costliest { name, share, namespace }: &Costliest) -> String {
    format!("{:.0}% {}", 100.0 * share, shorten([&**name].into_iter(), namespace).concat())
}

/// Spells the throughput on the first back end.
fn rate(row: &CaseRow) -> Option<String> {
    let ((unit, amount), (backend, ns)) = (row.throughput.as_ref()?, row.nanoseconds.first()?);
    Some(format!(
        "{} {unit}/s {backend}",
        compact(*amount as f64 * 1e9 / ns.filter(|ns| *ns > 0.0)?)
    ))
}

/// Takes each case with what it lacks and why, and gives each reason once.
pub fn reasons<'a>(errors: impl Iterator<Item = (&'a str, &'a str, &'a str)>) -> Option<Block> {
    let mut by_reason: IndexMap<&str, [IndexSet<&str>; 2]> = IndexMap::new();
    for (case, what, why) in errors {
        let [cases, figures] = by_reason.entry(why).or_default();
        cases.insert(case);
        figures.insert(what);
    }
    let line = |(why, [cases, figures]): (&str, [IndexSet<&str>; 2])| {
        let cases = match cases.len() {
            ..=NAMED_CASES => Vec::from_iter(cases).join(", "),
            count => format!("{} and {} more", cases[0], count - 1),
        };
        format!("{cases} ({}): {why}", Vec::from_iter(figures).join(", "))
    };
    (!by_reason.is_empty()).then(|| Block::Caveats(by_reason.into_iter().map(line).collect()))
}

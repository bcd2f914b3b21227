//! What `benches` and `ab --benches` say.

use indexmap::{IndexMap, IndexSet};

use super::document::{Block, Cell, Document, Role, Table};
use super::names::shorten;
use super::numbers::{change, compact, grouped, plural, time};
use super::{Page, json, machine, with_caveats};
use crate::analysis::{BenchTable, CaseRow, CaseTrial, CaseTrials, Costliest, Verdict};
use twinprof_model::profile::BackendName;
use twinprof_model::system::text::shell_word;

const MISSING: &str = "-";
const NAMED_CASES: usize = 3;

impl Page for BenchTable {
    type Json = json::Benches;

    fn document(&self) -> Document {
        let suites = Vec::from_iter(self.rows.chunk_by(|a, b| a.bench == b.bench));
        let names = Vec::from_iter(suites.iter().map(|rows| &*rows[0].bench)).join(", ");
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
        let mut document = with_caveats(&self.caveats, body);
        document.extend(Some(next_steps(self)).filter(|steps| !steps.is_empty()).map(Block::Next));
        document
    }

    fn json(&self) -> Self::Json {
        self.into()
    }
}

fn table(rows: &[CaseRow], backends: &[BackendName]) -> Table {
    let has_counts = rows.iter().any(|row| row.instructions.is_some());
    let cells = |row: &CaseRow| {
        let about = if row.instructions_margin.is_some() { "~" } else { "" };
        let counts = [
            row.instructions.map(|count| format!("{about}{}", count_of(count))),
            row.allocations.map(count_of),
        ];
        let times = backends.iter().map(|backend| row.nanoseconds[backend].map(time));
        let figures = counts.into_iter().filter(|_| has_counts).chain(times);
        let figures = figures.map(|figure| figure.unwrap_or(MISSING.to_owned()).into());
        let remarks = row.costliest.iter().map(costliest).chain(rate(row)).collect();
        [row.name.clone().into()]
            .into_iter()
            .chain(figures)
            .chain([Cell::Remarks(remarks)])
            .collect()
    };
    let counts = ["instructions", "allocs"].into_iter().filter(|_| has_counts);
    let numbers = counts.chain(backends.iter().map(|it| it.0)).map(|title| (title, Role::Number));
    let columns =
        [("case", Role::Name)].into_iter().chain(numbers).chain([("most is in", Role::Text)]);
    Table::new(columns, rows.iter().map(cells))
}

/// An average of a few, such as the allocations of a growing buffer, need not be whole.
fn count_of(mean: f64) -> String {
    if mean < 10.0 && mean.fract() != 0.0 {
        format!("{mean:.2}")
    } else {
        grouped(mean.round() as i128)
    }
}

fn costliest(Costliest { name, share, namespace }: &Costliest) -> String {
    format!("{:.0}% {}", 100.0 * share, shorten([&**name].into_iter(), namespace).concat())
}

/// On the first back end.
fn rate(row: &CaseRow) -> Option<String> {
    let ((unit, amount), (backend, ns)) = (row.throughput.as_ref()?, row.nanoseconds.first()?);
    Some(format!(
        "{} {unit}/s {backend}",
        compact(*amount as f64 * 1e9 / ns.filter(|ns| *ns > 0.0)?)
    ))
}

/// From each case with what it lacks and why. Each reason is given once.
fn reasons<'a>(errors: impl Iterator<Item = (&'a str, &'a str, &'a str)>) -> Option<Block> {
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

fn next_steps(table: &BenchTable) -> Vec<String> {
    let ran_on = |row: &CaseRow| {
        Vec::from_iter(row.nanoseconds.iter().filter_map(|(it, ns)| ns.map(|_| *it)))
    };
    let best = table.rows.iter().rev().max_by_key(|row| ran_on(row).len());
    let Some((row, ran)) = best.map(|row| (row, ran_on(row))).filter(|(_, ran)| !ran.is_empty())
    else {
        return Vec::from_iter(table.backends.is_empty().then(|| "twinprof benches".to_owned()));
    };
    let backends =
        if ran.len() > 1 && ran.len() == table.backends.len() { "all" } else { ran[0].0 };
    let record = format!("twinprof record {backends} {}", flags_for(&row.bench, &row.name));
    let has_counts = table.rows.iter().any(|row| row.instructions.is_some());
    [record]
        .into_iter()
        .chain(has_counts.then(|| "twinprof budget set --benches".to_owned()))
        .collect()
}

/// A bench's name starts with its package's if another package has one of that name.
fn flags_for(bench: &str, case: &str) -> String {
    let suite = match bench.split_once('/') {
        Some((package, bench)) => format!("-p {package} --bench {bench}"),
        None => format!("--bench {bench}"),
    };
    format!("{suite} --case {}", shell_word(case))
}

impl Page for CaseTrials {
    type Json = json::AbCases;

    fn document(&self) -> Document {
        let cases = plural(self.cases.len(), "case");
        let mut body = vec![Block::Heading(
            vec![headline(self)],
            vec![format!("{cases} · {}", self.sides.join(" → "))],
        )];
        let is_shown = |case: &&CaseTrial| !case.times.is_empty() || !case.errors.is_empty();
        let shown = Vec::from_iter(self.cases.iter().filter(is_shown));
        if !shown.is_empty() {
            body.push(Block::Table(verdicts(self, &shown)));
            let method = format!(
                "Each interval is at {:.3}%, so that all hold together at 99%",
                100.0 * self.confidence
            );
            body.push(Block::List([method].into_iter().chain(machine(&self.machine)).collect()));
        }
        let labels = Vec::from_iter(self.cases.iter().map(|case| self.label(case)));
        body.extend(reasons(self.cases.iter().zip(&labels).flat_map(|(case, label)| {
            case.errors.iter().map(move |(what, why)| (&**label, &**what, &**why))
        })));
        let mut document = with_caveats(&self.caveats, body);
        let unclear = self.with_verdict(Verdict::Unclear).find(|case| !case.times.is_empty());
        document.extend(unclear.map(|case| {
            let seen = case.times.iter().find_map(|(_, timed, _)| timed.resolution()).map(|it| {
                format!(
                    "In {} it could have seen a change of {:.1}%.",
                    self.label(case),
                    100.0 * it.detectable
                )
            });
            let flags = flags_for(&case.bench, &case.name);
            let next = format!("To give one all the time: twinprof ab {flags}");
            Block::Lines(seen.into_iter().chain([next]).collect())
        }));
        document
    }

    fn json(&self) -> Self::Json {
        self.into()
    }
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Worse => "SLOWER",
        Verdict::Better => "FASTER",
        Verdict::Unclear => "unclear",
        Verdict::Same => "the same",
    }
}

fn headline(trials: &CaseTrials) -> String {
    let part = |verdict| match trials.with_verdict(verdict).count() {
        0 => None,
        count => Some(format!("{count} {}", word(verdict))),
    };
    let verdicts = [Verdict::Worse, Verdict::Better, Verdict::Unclear, Verdict::Same];
    Vec::from_iter(verdicts.into_iter().filter_map(part)).join(", ") + "."
}

/// A row for each back end of each case.
fn verdicts(trials: &CaseTrials, cases: &[&CaseTrial]) -> Table {
    let mut rows = Vec::new();
    for case in cases {
        let counts = case.count_change().map_or(MISSING.to_owned(), |(by, verdict)| {
            format!("{}{}", if verdict == Verdict::Unclear { "~" } else { "" }, change(by))
        });
        let mut first = [trials.label(case), counts];
        let behind = case.counts.as_ref().and_then(|(counts, _)| counts.changed.first());
        let mut behind =
            behind.map(|(name, _)| shorten([&**name].into_iter(), &case.namespace).concat());
        for (backend, timed, _) in &case.times {
            let [low, high] = timed.time.interval.map(|end| 100.0 * end);
            let times =
                [backend.to_string(), change(timed.time.change), format!("{low:+.1} … {high:+.1}")];
            let remarks = [word(timed.time.verdict).to_owned()]
                .into_iter()
                .chain(behind.take().map(|it| format!("in {it}")));
            let cells = std::mem::take(&mut first).into_iter().chain(times).map(Cell::from);
            rows.push(cells.chain([Cell::Remarks(remarks.collect())]).collect());
        }
        if case.times.is_empty() {
            rows.push(first.map(Cell::from).into());
        }
    }
    let columns = [
        ("case", Role::Name),
        ("instructions", Role::Number),
        ("timed on", Role::Text),
        ("change", Role::Number),
        ("interval", Role::Number),
        ("", Role::Text),
    ];
    Table::new(columns, rows)
}

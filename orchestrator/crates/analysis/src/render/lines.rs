//! What `lines` says.

use std::collections::BTreeSet;

use twinprof_model::profile::{BackendName, Metric, Unit};

use super::document::{Block, Cell, Document, Role, Table};
use super::numbers::{amount, compact, percent};
use super::{Page, json, selected, with_caveats};
use crate::analysis::{FileLines, LineColumn, Lines};

/// Lines without a cost are shown this near to one with.
const CONTEXT: u32 = 2;

impl Page for Lines<'_> {
    type Json = json::Lines;

    fn document(&self) -> Document {
        let whole = |column: &LineColumn| {
            if column.value == 0 {
                return format!("{}: not seen", title(column));
            }
            format!(
                "{} {} ({}%)",
                title(column),
                amount(column.value as f64, column.metric),
                percent(column.value as f64, column.total)
            )
        };
        let facts = [self.function.clone()].into_iter().chain(selected(self.selection)).collect();
        let wholes = Vec::from_iter(self.columns.iter().map(whole)).join(" · ");
        let mut legend = "A line's cost takes in all that it calls.".to_owned();
        if self.files.iter().any(|file| !file.inferred.is_empty()) {
            legend += " ~ marks one with code that has no line of its own, and is inferred from the code around it.";
        }
        let mut body = vec![Block::Heading(facts, vec![wholes, legend])];
        for file in &self.files {
            body.push(Block::line(if file.path.is_empty() {
                "No file is known: the profile has no debug info for it."
            } else {
                &file.path
            }));
            body.push(Block::Table(table(self, file)));
        }
        body.extend(
            (1..)
                .zip(&self.findings)
                .flat_map(|(number, finding)| super::why::blocks(number, finding, &[])),
        );
        body.extend(super::machine_code::blocks(self));
        with_caveats(&self.caveats, body)
    }

    fn json(&self) -> Self::Json {
        self.into()
    }
}

fn title(column: &LineColumn) -> String {
    match column.backend {
        Some(backend) if *column.metric == Metric::CPU => backend.to_string(),
        Some(BackendName::NATIVE) if *column.metric == Metric::INSTRUCTIONS => {
            "native instr.".to_owned()
        }
        Some(backend) if *column.metric != Metric::INSTRUCTIONS => {
            format!("{backend} {}", column.metric.name)
        }
        _ => column.metric.name.to_string(),
    }
}

fn table(lines: &Lines, file: &FileLines) -> Table {
    let around = file.values.keys().filter(|line| **line > 0).flat_map(|line| {
        line.saturating_sub(CONTEXT).max(file.start_line.min(*line))..=line.saturating_add(CONTEXT)
    });
    let mut shown: BTreeSet<u32> =
        around.chain([file.start_line]).filter(|line| file.text_of(*line).is_some()).collect();
    shown.extend(file.values.keys().filter(|line| **line > 0));
    let alone =
        Vec::from_iter(shown.iter().map(|line| line.saturating_add(1)).filter(|line| {
            shown.contains(&line.saturating_add(1)) && file.text_of(*line).is_some()
        }));
    shown.extend(alone);
    let source = |line| file.text_of(line).unwrap_or_default().replace('\t', "    ");
    let indents = shown.iter().map(|line| source(*line)).filter(|text| !text.trim().is_empty());
    let indent =
        indents.map(|text| text.len() - text.trim_start_matches(' ').len()).min().unwrap_or(0);

    let row = |line: Option<u32>, number: String, last: Cell| {
        let values = line.and_then(|line| file.values.get(&line));
        let cell = |(index, column): (usize, &LineColumn)| match values
            .map_or(0, |values| values[index])
        {
            0 => String::new(),
            value if column.metric.unit == Unit::Count && column.metric.decimals == 0 => {
                compact(value as f64)
            }
            value => amount(value as f64, column.metric),
        };
        Vec::from_iter(
            lines
                .columns
                .iter()
                .enumerate()
                .map(cell)
                .chain([number])
                .map(Cell::from)
                .chain([last]),
        )
    };
    let mut rows = Vec::new();
    for &line in &shown {
        let follows_gap = file.text.is_some() && !rows.is_empty() && !shown.contains(&(line - 1));
        rows.extend(follows_gap.then(|| row(None, "…".to_owned(), "".into())));
        rows.push(row(
            Some(line),
            format!("{}{line}", if file.inferred.contains_key(&line) { "~" } else { "" }),
            Cell::Source(source(line).get(indent..).unwrap_or_default().to_owned()),
        ));
    }
    rows.extend(
        file.values
            .contains_key(&0)
            .then(|| row(Some(0), "?".to_owned(), "(at no known line)".into())),
    );
    let titles = Vec::from_iter(lines.columns.iter().map(title));
    let columns = titles.iter().map(|title| (&**title, Role::Number));
    Table::new(columns.chain([("line", Role::Number), ("", Role::Name)]), rows)
}

//! What the `budget` commands say.

use serde_json::{Value, json};

use super::Page;
use super::document::{Block, Cell, Document, Role, Table};
use super::json::SCHEMA;
use super::names::shorten;
use super::numbers::{grouped, relative_change};
use crate::analysis::{BudgetReport, Growth, Standing};

const SHOWN_FUNCTIONS: usize = 8;
/// With more room than this under a ceiling, a loss could hide in it.
const SLACK: f64 = 0.02;

impl Page for BudgetReport {
    fn document(&self) -> Document {
        let row = |standing: &Standing| {
            let state = match standing.room() {
                Some(room) if standing.is_over() => format!("OVER by {:.2}%", -100.0 * room),
                Some(room) => format!("{:.1}% to spare", 100.0 * room),
                None => if standing.is_over() { "OVER" } else { "" }.to_owned(),
            };
            let name = if standing.is_function {
                Cell::Function(standing.name.clone())
            } else {
                (&*standing.name).into()
            };
            vec![
                name,
                standing.measured.map_or(String::new(), grouped).into(),
                grouped(standing.ceiling).into(),
                state.into(),
            ]
        };
        let columns = [
            ("wasm", Role::Name),
            ("measured", Role::Number),
            ("ceiling", Role::Number),
            ("", Role::Text),
        ];
        let mut document = vec![
            Block::Heading(vec![format!("{}: {}", self.workload, self.outcome)], Vec::new()),
            Block::Table(Table::new(columns, self.standings.iter().map(row))),
        ];
        document.extend(
            self.grown
                .chunk_by(|a, b| a.metric == b.metric)
                .map(|rows| grown(rows, &self.namespace)),
        );
        let has_slack = self.standings.iter().any(|standing| standing.room() > Some(SLACK));
        document.extend(match self.is_breached {
            true => Some(Block::line(
                "If this is intended: twinprof budget accept --why \"the reason\"",
            )),
            false => has_slack.then(|| Block::line("Lock in the gain: twinprof budget tighten")),
        });
        document
    }

    fn json(&self) -> Value {
        let ceiling = |each: &Standing| json!({"name": each.name, "function": each.is_function, "ceiling": each.ceiling, "measured": each.measured, "over": each.is_over()});
        let growth = |row: &Growth| json!({"name": row.function, "metric": row.metric, "before": row.before, "after": row.after});
        json!({
            "schema": SCHEMA,
            "workload": self.workload,
            "breached": self.is_breached,
            "output_differs": self.output_differs,
            "ceilings": Value::from_iter(self.standings.iter().map(ceiling)),
            "grown": Value::from_iter(self.grown.iter().map(growth)),
        })
    }
}

fn grown(rows: &[Growth], namespace: &[String]) -> Block {
    let rows = &rows[..rows.len().min(SHOWN_FUNCTIONS)];
    let names = shorten(rows.iter().map(|row| &*row.function), namespace);
    let row = |(row, name): (&Growth, String)| {
        let change = row.before.map_or("new among the top".to_owned(), |before| {
            relative_change(before as i64, row.after as i64)
        });
        vec![
            Cell::Function(name),
            row.before.map_or(String::new(), grouped).into(),
            grouped(row.after).into(),
            change.into(),
        ]
    };
    let title = format!("grew in {}", rows[0].metric);
    let columns = [
        (&*title, Role::Name),
        ("before", Role::Number),
        ("now", Role::Number),
        ("change", Role::Number),
    ];
    Block::Table(Table::new(columns, rows.iter().zip(names).map(row)))
}

//! What `list` and `ledger` say.

use twinprof_model::profile::{BackendName, Entry, EntryResult, Facts};

use super::document::{Block, Document, Role, Table};
use super::numbers::{change, time};
use super::{Page, json};

/// One back end of a named capture.
pub struct Listed {
    pub name: String,
    pub backend: BackendName,
    /// When the capture was recorded, in RFC 3339.
    pub recorded: String,
    pub path: String,
    pub wall_ns: Option<u64>,
    /// The capture's facts, or why its file cannot be read.
    pub facts: Result<Facts, String>,
}

fn result(result: &EntryResult) -> String {
    match result.change_percent {
        0.0 => format!("{} {}", result.what, result.verdict),
        percent => format!("{} {} {}", result.what, change(percent / 100.0), result.verdict),
    }
}

fn to_the_minute(date: &str) -> String {
    date.get(..16).unwrap_or(date).replace('T', " ")
}

impl Page for [Listed] {
    type Json = json::Captures;

    fn document(&self) -> Document {
        if self.is_empty() {
            return vec![Block::line(
                "There are no named captures here. Record one: twinprof record both before",
            )];
        }
        let row = |listed: &Listed| {
            let (workload, revision) = match &listed.facts {
                Ok(facts) => (
                    facts.build.workload.clone(),
                    facts.build.revision.as_ref().map(ToString::to_string),
                ),
                Err(why) => (format!("unreadable: {why}"), None),
            };
            let wall = listed.wall_ns.map(|wall_ns| time(wall_ns as f64));
            let cells = [
                listed.name.clone(),
                listed.backend.to_string(),
                workload,
                revision.unwrap_or_default(),
                wall.unwrap_or_default(),
                to_the_minute(&listed.recorded),
            ];
            cells.map(Into::into).into()
        };
        let columns = [
            ("capture", Role::Text),
            ("back end", Role::Text),
            ("workload", Role::Name),
            ("revision", Role::Text),
            ("wall time", Role::Number),
            ("recorded (UTC)", Role::Text),
        ];
        vec![Block::Table(Table::new(columns, self.iter().map(row)))]
    }

    fn json(&self) -> Self::Json {
        self.into()
    }
}

impl Page for [Entry] {
    type Json = json::Ledger;

    fn document(&self) -> Document {
        if self.is_empty() {
            return vec![Block::line(
                "No entry of the ledger matches. To add one: twinprof ab --note \"the idea\"",
            )];
        }
        let entry = |entry: &Entry| {
            let facts = [
                to_the_minute(&entry.date),
                entry.verdict.to_uppercase(),
                entry.workload.clone(),
                entry.revisions.join(" → "),
            ];
            let details = [
                entry.note.clone(),
                Vec::from_iter(entry.results.iter().map(result)).join(" · "),
                if entry.functions.is_empty() {
                    String::new()
                } else {
                    format!("In {}", entry.functions.join(", "))
                },
            ];
            let details = details.into_iter().filter(|detail| !detail.is_empty());
            Block::Heading(
                facts.into_iter().chain(entry.machine.cpu.clone()).collect(),
                details.collect(),
            )
        };
        self.iter().map(entry).collect()
    }

    fn markdown(&self) -> Document {
        let row = |entry: &Entry| {
            let results = Vec::from_iter(entry.results.iter().map(result)).join(" · ");
            let (date, revisions, functions) = (
                to_the_minute(&entry.date),
                entry.revisions.join(" → "),
                entry.functions.join(", "),
            );
            let cells = [
                date,
                entry.verdict.clone(),
                entry.note.clone(),
                entry.workload.clone(),
                revisions,
                results,
                functions,
                entry.machine.cpu.clone().unwrap_or_default(),
            ];
            cells.map(Into::into).into()
        };
        let titles =
            ["when (UTC)", "verdict", "idea", "workload", "revisions", "results", "in", "machine"];
        let table = Table::new(titles.map(|title| (title, Role::Text)), self.iter().map(row));
        if self.is_empty() { self.document() } else { vec![Block::Table(table)] }
    }

    fn json(&self) -> Self::Json {
        self.into()
    }
}

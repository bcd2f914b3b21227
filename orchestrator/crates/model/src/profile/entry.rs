//! One entry of the ledger, as it is stored.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MachineFacts;

/// Raise this when an entry would be misread by an older release. Added fields do not need it.
pub const LEDGER_FORMAT: u32 = 1;
const NOTED_FUNCTIONS: usize = 5;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub format: u32,
    /// RFC 3339, in UTC.
    pub date: String,
    /// The idea that was tried, or why a budget was raised.
    pub note: String,
    /// `better`, `worse`, `same`, `unclear`, `mixed`, `output differs`, `check failed`, `failed`,
    /// `not measured` or `budget accepted`. More may follow a comma.
    pub verdict: String,
    pub workload: String,
    /// The base and the other side, or for a budget the one that was accepted.
    pub revisions: Vec<String>,
    pub machine: MachineFacts,
    pub results: Vec<EntryResult>,
    /// Those that changed most.
    pub functions: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct EntryResult {
    /// Such as `native cpu`.
    pub what: String,
    pub change_percent: f64,
    /// The 99% interval, where the change is not exact.
    pub interval_percent: Option<[f64; 2]>,
    pub verdict: String,
}

impl Entry {
    /// Makes an entry that is dated now, names the first few `functions`, and has no results yet.
    pub fn new<'a>(
        note: &str,
        workload: &str,
        machine: MachineFacts,
        functions: impl Iterator<Item = &'a String>,
    ) -> Self {
        Self {
            format: LEDGER_FORMAT,
            date: humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string(),
            note: note.to_owned(),
            workload: workload.to_owned(),
            machine,
            functions: indexmap::IndexSet::<&String>::from_iter(functions)
                .into_iter()
                .take(NOTED_FUNCTIONS)
                .cloned()
                .collect(),
            ..Self::default()
        }
    }

    /// Whether each word of `text` occurs somewhere in the entry, ignoring case.
    pub fn mentions(&self, text: &str) -> bool {
        let fields = [&self.date, &self.note, &self.verdict, &self.workload].into_iter();
        let fields = fields.chain(&self.revisions).chain(&self.functions).chain(&self.machine.cpu);
        let searchable = String::from_iter(fields.map(|field| field.to_lowercase() + "\n"));
        text.to_lowercase().split_whitespace().all(|word| searchable.contains(word))
    }
}

impl EntryResult {
    /// Makes a result from fractions, which are stored as percentages to three decimals.
    pub fn new(
        what: String,
        change: f64,
        interval: Option<[f64; 2]>,
        verdict: impl ToString,
    ) -> Self {
        let percent = |fraction: f64| (fraction * 1e5).round() / 1e3;
        Self {
            what,
            change_percent: percent(change),
            interval_percent: interval.map(|ends| ends.map(percent)),
            verdict: verdict.to_string(),
        }
    }
}

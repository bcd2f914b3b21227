//! What `backends` says.

use super::document::{Block, Cell, Document, Role, Table};
use super::names::{helper_name, shorten};
use super::numbers::{signed, time};
use super::{Page, json, selected, with_caveats};
use crate::analysis::{BackendRow, Backends, ExtraPart, Times};
use crate::profile::{Caveat, Metric};

/// A part with less of the extra than this is not worth naming.
const NOTABLE_PART: f64 = 0.15;

impl Page for Backends<'_> {
    type Json = json::Backends;

    fn document(&self) -> Document {
        with_caveats(&self.caveats, blocks(self))
    }

    fn json(&self) -> Self::Json {
        self.into()
    }
}

fn ratio(times: Times) -> String {
    times
        .ratio()
        .map_or(String::new(), |ratio| format!("{ratio:.0$}×", if ratio < 9.995 { 2 } else { 0 }))
}

pub fn totals(backends: &Backends) -> [String; 2] {
    let [native, wasm] = backends.total.0.map(|total| time(total as f64));
    [format!("native {native}"), format!("wasm {wasm} ({})", ratio(backends.total))]
}

pub fn blocks(backends: &Backends) -> Document {
    let is_all_noise = backends.functions.iter().all(|row| row.within_noise);
    let advice = is_all_noise.then(|| {
        Block::line("No row is beyond noise. More --runs, on a quiet machine, may tell them apart.")
    });
    [heading(backends), Block::Table(table(backends))].into_iter().chain(advice).collect()
}

fn heading(backends: &Backends) -> Block {
    let build = backends.facts[1].map(|facts| &facts.build);
    let outputs = backends.facts.map(|facts| facts.and_then(|facts| facts.outputs().last()));
    let is_same = outputs[0].is_some()
        && outputs[0] == outputs[1]
        && !backends.caveats.iter().any(Caveat::is_different_output);
    let revision = build.and_then(|build| Some(build.revision.as_ref()?.to_string()));
    let facts = build
        .map(|build| build.workload.clone())
        .into_iter()
        .chain(revision)
        .chain(totals(backends));
    Block::Heading(
        facts
            .chain(is_same.then(|| "same output".to_owned()))
            .chain(selected(backends.selection))
            .collect(),
        Vec::new(),
    )
}

fn table(backends: &Backends) -> Table {
    let row = |name: Cell, times: Times, remarks: Vec<String>| {
        let [native, wasm] = times.0.map(|value| time(value as f64));
        vec![
            name,
            native.into(),
            wasm.into(),
            signed(times.extra() as f64, &Metric::CPU).into(),
            ratio(times).into(),
            Cell::Remarks(remarks),
        ]
    };
    let names = shorten(backends.functions.iter().map(|row| &*row.name), &backends.namespace);
    let rows = backends
        .functions
        .iter()
        .zip(names)
        .map(|(each, name)| row(Cell::Function(name), each.times, remarks(each)));
    let rest = (backends.rest.0 != [0, 0])
        .then(|| row("everything else".into(), backends.rest, Vec::new()));
    let numbers = ["native", "wasm", "extra", "ratio"].map(|title| (title, Role::Number));
    Table::new(
        [("function", Role::Name)]
            .into_iter()
            .chain(numbers)
            .chain([("the extra is in", Role::Text)]),
        rows.chain(rest),
    )
}

pub fn remarks(row: &BackendRow) -> Vec<String> {
    if row.within_noise {
        return vec!["within noise".to_owned()];
    }
    let notable = Vec::from_iter(
        row.parts.iter().filter(|part| part.extra as f64 / row.times.extra() as f64 > NOTABLE_PART),
    );
    let remark = |part: &&ExtraPart| {
        let name = part.helper.as_deref().map_or(part.name.clone(), helper_name);
        if notable.len() > 1 {
            format!("{name} {}", signed(part.extra as f64, &Metric::CPU))
        } else {
            name
        }
    };
    notable.iter().map(remark).collect()
}

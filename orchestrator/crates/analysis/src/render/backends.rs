//! What `backends` says.

use indexmap::IndexSet;
use twinprof_model::profile::{BackendName, Metric};

use super::document::{Block, Cell, Document, Role, Table};
use super::names::{helper_name, shorten};
use super::numbers::{signed, time};
use super::{Page, json, selected, with_caveats};
use crate::analysis::{BackendRow, Backends, Cause, Extra, ExtraPart, Proof, time_ratio};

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

fn times_as_long(ratio: Option<f64>) -> String {
    ratio.map_or(String::new(), |ratio| format!("{ratio:.0$}×", if ratio < 9.995 { 2 } else { 0 }))
}

/// Returns a title such as `Native against wasm and v8`.
pub fn title(backends: &Backends) -> String {
    let (first, rest) = backends.names[0].0.split_at_checked(1).unwrap_or_default();
    let others = Vec::from_iter(backends.names[1..].iter().map(|name| name.0));
    format!("{}{rest} against {}", first.to_uppercase(), others.join(" and "))
}

pub fn totals(backends: &Backends) -> Vec<String> {
    let mut totals = Vec::new();
    for (name, &total) in backends.names.iter().zip(&backends.total) {
        let ratio = times_as_long(time_ratio(backends.total[0], total));
        let (name, total) = (name.0, time(total as f64));
        totals.push(if totals.is_empty() {
            format!("CPU time: {name} {total}")
        } else {
            format!("{name} {total} ({ratio})")
        });
    }
    totals
}

pub fn blocks(backends: &Backends) -> Document {
    let mut blocks = vec![heading(backends), Block::Table(table(backends))];
    if backends.functions.iter().flat_map(|row| &row.extras).all(|e| e.proof == Proof::Noise) {
        blocks.push(Block::line("No difference is proved. Record more runs, on a quiet machine."));
    }
    let causes =
        backends.functions.iter().flat_map(|row| &row.extras).filter_map(|extra| extra.cause);
    let remedy = |cause: Cause| Some(format!("For {}: {}", cause.description(), cause.remedy()?));
    let remedies = Vec::from_iter(IndexSet::<_>::from_iter(causes).into_iter().filter_map(remedy));
    blocks.extend((!remedies.is_empty()).then_some(Block::Lines(remedies)));
    blocks
}

fn heading(backends: &Backends) -> Block {
    let mut facts = Vec::new();
    if let Some(build) = backends.facts.map(|facts| &facts.build) {
        facts.push(build.workload.clone());
        facts.extend(build.revision.as_ref().map(ToString::to_string));
    }
    facts.extend(totals(backends));
    if backends.same_output {
        facts.push("same output".to_owned());
    }
    facts.extend(selected(backends.selection));
    Block::Heading(facts, Vec::new())
}

/// Builds the table of functions. With more than two back ends, it omits the extra and the ratio to
/// leave room for the remarks.
fn table(backends: &Backends) -> Table {
    let row = |name: Cell, times: &[i64], ratio: Option<f64>, remarks: Vec<String>| {
        let mut cells = vec![name];
        cells.extend(times.iter().map(|value| time(*value as f64).into()));
        if let [baseline, other] = *times {
            cells.push(signed(other as f64 - baseline as f64, &Metric::CPU).into());
            cells.push(times_as_long(ratio).into());
        }
        cells.push(Cell::Remarks(remarks));
        cells
    };
    let names = shorten(backends.functions.iter().map(|row| &*row.name), &backends.namespace);
    let mut rows = Vec::new();
    for (function, name) in backends.functions.iter().zip(names) {
        rows.push(row(
            Cell::Function(name),
            &function.times,
            function.extras[0].ratio,
            function.slow_alone.map(alone).into_iter().chain(remarks(function)).collect(),
        ));
    }
    let rest = &backends.rest;
    if rest.iter().any(|time| *time != 0) {
        // The rest includes unplaced time, which may belong to the listed functions.
        let is_mostly_placed = (0..2).all(|side| backends.unplaced[side] <= rest[side] / 2);
        let ratio = time_ratio(rest[0], rest[1]).filter(|_| is_mostly_placed);
        rows.push(row("everything else".into(), rest, ratio, Vec::new()));
    }

    let mut columns = vec![("function", Role::Name)];
    columns.extend(backends.names.iter().map(|name| (name.0, Role::Number)));
    if backends.names.len() == 2 {
        columns.extend([("extra", Role::Number), ("ratio", Role::Number)]);
    }
    columns.push(("why", Role::Text));
    Table::new(columns, rows)
}

fn alone((backend, ratio): (BackendName, f64)) -> String {
    format!("{ratio:.1}× on {backend} alone")
}

fn remarks(row: &BackendRow) -> Vec<String> {
    let mut proved = Vec::from_iter(row.extras.iter().filter(|e| e.proof == Proof::Proved));
    if proved.is_empty() && row.slow_alone.is_none() {
        let is_unplaced = row.extras.iter().any(|extra| extra.proof == Proof::Unplaced);
        let why = if is_unplaced { "see the caveats" } else { "record more runs" };
        return vec![format!("not proved: {why}")];
    }
    if let [only @ Extra { cause: None, .. }] = &row.extras[..] {
        return places(only);
    }
    let largest_part = |extra: &Extra| {
        let part = extra.parts.first();
        match (extra.cause, part.map(part_name).unwrap_or_default()) {
            (None, place) => place,
            (Some(Cause::Unknown), place) => match &extra.finding {
                Some(finding) => finding.title.to_owned(),
                None => format!("unknown, in {place}"),
            },
            (Some(cause), place) if part.is_some_and(|part| part.helper.is_some()) => {
                format!("{} ({place})", cause.description())
            }
            (Some(cause), _) => cause.description().to_owned(),
        }
    };
    if let Some((backend, _)) = row.slow_alone {
        return proved
            .into_iter()
            .filter(|extra| extra.backend == backend)
            .map(largest_part)
            .collect();
    }
    let first = largest_part(proved[0]);
    if proved.len() == row.extras.len()
        && proved.iter().all(|e| e.time > 0 && largest_part(e) == first)
    {
        return vec![first];
    }
    proved.sort_by_key(|extra| std::cmp::Reverse(extra.time));
    let remark = |extra: &Extra| {
        let place = if extra.time > 0 { largest_part(extra) } else { "faster".to_owned() };
        format!("{}: {place}", extra.backend)
    };
    proved.into_iter().map(remark).collect()
}

fn places(extra: &Extra) -> Vec<String> {
    let is_notable = |part: &&ExtraPart| part.time as f64 / extra.time as f64 > NOTABLE_PART;
    let notable = Vec::from_iter(extra.parts.iter().filter(is_notable));
    if let [only] = notable[..] {
        return vec![part_name(only)];
    }
    let with_time = |part: &ExtraPart| {
        format!("{} {}", part_name(part), signed(part.time as f64, &Metric::CPU))
    };
    notable.into_iter().map(with_time).collect()
}

fn part_name(part: &ExtraPart) -> String {
    part.helper.as_deref().map_or(part.name.clone(), helper_name)
}

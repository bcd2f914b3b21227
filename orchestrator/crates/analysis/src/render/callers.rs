//! What `callers` says.

use super::document::{Block, Cell, Document, Role, Table};
use super::names::{file_and_line, helper_name, shorten};
use super::numbers::{amount, percent};
use super::{Page, json, origin, with_caveats};
use crate::analysis::{Callers, Link, Links, merge_caveats};

/// The callers on each back end that has the function.
pub struct AllCallers<'a> {
    pub each: Vec<Callers<'a>>,
    /// Why the other back ends have none.
    pub missing: Option<String>,
    /// Whether the capture is named, which makes its JSON an array however many back ends it has.
    pub is_named: bool,
}

impl Page for AllCallers<'_> {
    type Json = json::OneOrEach<json::Callers>;

    fn document(&self) -> Document {
        let missing =
            self.missing.iter().map(|why| Block::Lines(why.lines().map(str::to_owned).collect()));
        let by_backend = self
            .each
            .iter()
            .map(|found| (found.facts.map_or("", |facts| facts.backend.0), found.caveats.clone()));
        let caveats = merge_caveats(&by_backend.collect::<Vec<_>>());
        with_caveats(&caveats, self.each.iter().flat_map(document).chain(missing).collect())
    }

    fn json(&self) -> Self::Json {
        json::OneOrEach::new(self.each.iter().map(Into::into).collect(), self.is_named)
    }
}

fn document(found: &Callers) -> Document {
    let Callers { name, metric, value, total, .. } = found;
    let what = if found.is_bucket { format!("The bucket {name}") } else { name.clone() };
    let share = format!(
        "{what}: {} of {}, which is {}% of the total.",
        amount(*value as f64, metric),
        metric.name,
        percent(*value as f64, *total)
    );
    let (callers, nobody) = if found.namespace.is_empty() {
        ("called by", "no caller")
    } else {
        ("library callers", "no library caller")
    };
    let callees = if found.is_bucket { "made of" } else { "calls" };
    vec![
        Block::Heading(origin(found.facts, found.selection, metric), vec![share]),
        Block::Table(table(found, &found.callers, callers, |link| match link.function {
            Some(_) => (
                None,
                link.note.iter().map(|callee| format!("through {}", helper_name(callee))).collect(),
            ),
            None if link.note.is_some() => {
                (Some("unknown: the stack is cut".to_owned()), Vec::new())
            }
            None => (Some(nobody.to_owned()), Vec::new()),
        })),
        Block::Table(table(found, &found.callees, callees, |link| match link.function {
            Some(_) => (None, link.note.iter().cloned().collect()),
            None => (link.note.clone(), Vec::new()),
        })),
    ]
}

/// Builds a table of links. `describe` gives a link's remarks, and any text to replace its name.
fn table(
    found: &Callers,
    links: &Links,
    title: &str,
    describe: impl Fn(&Link) -> (Option<String>, Vec<String>),
) -> Table {
    let row = |value: i64, name: Cell, remarks: Vec<String>| {
        vec![
            (percent(value as f64, found.value) + "%").into(),
            amount(value as f64, found.metric).into(),
            name,
            Cell::Remarks(remarks),
        ]
    };
    let reads_zero = |(_, value): &&(Link, i64)| percent(value.abs() as f64, found.value) == "0.0";
    let (slight, shown): (Vec<_>, Vec<_>) = links.shown.iter().partition(reads_zero);
    let names = shorten(
        shown.iter().map(|(link, _)| link.function.as_deref().unwrap_or_default()),
        &found.namespace,
    );
    let rows = shown.iter().zip(names).map(|((link, value), name)| {
        let (instead, remarks) = describe(link);
        let place = link.place.as_ref().map(|(file, line)| file_and_line(file, *line));
        row(
            *value,
            instead.map_or(Cell::Function(name), Cell::Text),
            place.into_iter().chain(remarks).collect(),
        )
    });
    let more = links.left_out.0 + slight.len();
    let value = links.left_out.1 + slight.iter().map(|(_, value)| value).sum::<i64>();
    let why = if links.left_out.0 > 0 { " (--top 0)" } else { ", each under 0.05%" };
    let rest = (more > 0).then(|| row(value, format!("{more} more{why}").into(), Vec::new()));
    Table::new(
        [
            ("of it", Role::Number),
            (&*found.metric.name, Role::Number),
            (title, Role::Name),
            ("", Role::Text),
        ],
        rows.chain(rest),
    )
}

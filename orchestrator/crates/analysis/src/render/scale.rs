//! What `scale` says.

use twinprof_model::system::text::shell_word;

use super::document::{Block, Cell, Document, Role, Table};
use super::names::{file_and_line, helper_name, shorten};
use super::numbers::{compact, grouped, sparkline};
use super::{Page, WithFlags, json, with_caveats};
use crate::analysis::{CostGrowth, Growths, PROJECTED_FACTOR, Place, Scaling};

const SHOWN_FUNCTIONS: usize = 6;
const SHOWN_FINDINGS: usize = 4;
/// The table shows only this many sizes, the first and the last few, so that it fits.
const SHOWN_SIZES: usize = 5;
const WORK: &str = "instructions";

impl Page for WithFlags<'_, Scaling> {
    type Json = json::Scale;

    fn document(&self) -> Document {
        let Self(found, flags) = *self;
        let allocating =
            found.allocated.as_ref().filter(|growths| growths.superlinear().next().is_some());
        let facts = format!(
            "{} · {} · a byte that is copied or filled in bulk counts as an instruction",
            found.workload, found.backend
        );
        let mut body = vec![Block::Heading(vec![headline(found)], vec![facts])];
        for (title, growths) in [(WORK, &found.work)]
            .into_iter()
            .chain(allocating.map(|bytes| ("allocated bytes", bytes)))
        {
            body.push(Block::Table(table(title, growths, found)));
            let findings = growths
                .superlinear()
                .take(SHOWN_FINDINGS)
                .map(|growth| finding(growth, title, found));
            body.extend(
                Some(Vec::from_iter(findings)).filter(|lines| !lines.is_empty()).map(Block::Lines),
            );
        }
        let mut document = with_caveats(&found.caveats, body);
        let named =
            [&found.work].into_iter().chain(allocating).flat_map(|growths| &growths.functions);
        document.extend(named.into_iter().find(|growth| growth.is_superlinear()).map(|first| {
            let (backend, function) = (found.backend, shell_word(&name(first, found)));
            let next =
                format!("twinprof record {backend}{flags} && twinprof lines latest {function}");
            Block::Next(vec![next])
        }));
        document
    }

    fn json(&self) -> Self::Json {
        self.0.into()
    }
}

fn name(growth: &CostGrowth, found: &Scaling) -> String {
    shorten([&*growth.name].into_iter(), &found.namespace).remove(0)
}

fn exponent(growth: &CostGrowth) -> String {
    growth.fit.map_or("-".to_owned(), |fit| format!("n^{:.1}", fit.exponent.max(0.0)))
}

fn headline(found: &Scaling) -> String {
    if found.work.total.fit.is_none() {
        return "NO EXPONENT: fewer than three sizes were counted.".to_owned();
    }
    let in_bytes = found.allocated.iter().flat_map(Growths::superlinear).next();
    let (first, what) = match (found.work.superlinear().next(), in_bytes) {
        (Some(first), _) => (first, ""),
        (None, Some(first)) => (first, " in allocated bytes"),
        (None, None) => {
            let total = exponent(&found.work.total);
            return format!(
                "NOTHING grows faster than n log n at these sizes. In all, the work is {total}."
            );
        }
    };
    let kind = match first.fit.map_or(0.0, |fit| fit.exponent) {
        1.8..2.3 => "QUADRATIC",
        2.8..3.3 => "CUBIC",
        _ => "SUPERLINEAR",
    };
    let more = match &Vec::from_iter(found.work.superlinear())[..] {
        [] | [_] => String::new(),
        [_, second] => format!(", and also {}", name(second, found)),
        all => format!(", and {} more", all.len() - 1),
    };
    format!("{kind}{what}: {}{}{more}.", name(first, found), place(first))
}

fn place(growth: &CostGrowth) -> String {
    growth.place.as_ref().map_or(String::new(), |Place { file, line, callee }| {
        let callee = callee.as_ref().map(|callee| format!(" ({})", helper_name(callee)));
        format!(", at {}{}", file_and_line(file, *line), callee.unwrap_or_default())
    })
}

fn finding(growth: &CostGrowth, title: &str, found: &Scaling) -> String {
    let percent = |share: f64| match 100.0 * share {
        ..0.1 => "under 0.1%".to_owned(),
        99.5..100.0 => "over 99%".to_owned(),
        small @ ..10.0 => format!("{small:.1}%"),
        large => format!("{large:.0}%"),
    };
    let place = place(growth);
    format!(
        "{}{place}{} is {} of the {} at n={}, and would be {} at {PROJECTED_FACTOR} times that size.",
        name(growth, found),
        if place.is_empty() { "" } else { "," },
        percent(growth.share),
        if title == WORK { "run" } else { "bytes" },
        grouped(found.sizes[found.usual]),
        percent(growth.projected_share.unwrap_or_default())
    )
}

fn table(title: &str, growths: &Growths, found: &Scaling) -> Table {
    let count = found.sizes.len();
    let shown =
        Vec::from_iter((0..count).filter(|index| *index == 0 || index + SHOWN_SIZES > count));
    let row = |name: Cell, values: &[i64], exponent: String| {
        let numbers = shown.iter().map(|index| compact(values[*index] as f64).into());
        let drawn = sparkline(&Vec::from_iter(values.iter().map(|value| *value as f64)), 0.0);
        Vec::from_iter([name].into_iter().chain(numbers).chain([exponent.into(), drawn.into()]))
    };
    let listed = if title == WORK { SHOWN_FUNCTIONS } else { growths.superlinear().count() };
    let functions = &growths.functions[..growths.functions.len().min(listed).min(SHOWN_FUNCTIONS)];
    let names = shorten(functions.iter().map(|growth| &*growth.name), &found.namespace);
    let rows = names
        .into_iter()
        .zip(functions)
        .map(|(name, growth)| row(Cell::Function(name), &growth.values, exponent(growth)));
    let others = [&growths.outside]
        .into_iter()
        .filter(|growth| growth.is_superlinear())
        .chain([&growths.total]);
    let others =
        others.map(|growth| row(growth.name.clone().into(), &growth.values, exponent(growth)));

    let sizes = shown.iter().map(|&index| {
        format!("{}{}", if index == 0 { "n=" } else { "" }, grouped(found.sizes[index]))
    });
    let sizes = Vec::from_iter(sizes);
    let numbers = sizes.iter().map(|size| (&**size, Role::Number));
    let columns = [(title, Role::Name)].into_iter().chain(numbers);
    Table::new(columns.chain([("grows as", Role::Number), ("", Role::Text)]), rows.chain(others))
}

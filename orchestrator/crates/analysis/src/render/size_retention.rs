//! What `size` says of what keeps a module's bytes.

use super::document::{Block, Cell, Document, Role, Table};
use super::names::{file_and_line, shorten};
use super::numbers::{grouped, percent, size};
use crate::analysis::{OwnLine, Retained, Sizes, Way};

const BLAMED_LINES: usize = 3;

pub fn by_export(sizes: &Sizes, top: usize) -> Document {
    let Some((shared, own)) = sizes.retained.split_last() else {
        return vec![Block::line("Only a core wasm module has exports to follow.")];
    };
    let own: Vec<&Retained> = own.iter().filter(|group| group.bytes > 0).collect();
    let (shown, rest) = own.split_at(top.min(own.len()));
    let row = |name: String, bytes: u64, part: Option<String>| {
        let share = percent(bytes as f64, sizes.total.raw as i64) + "%";
        vec![
            name.into(),
            grouped(bytes).into(),
            share.into(),
            Cell::Remarks(part.into_iter().collect()),
        ]
    };
    let mut rows: Vec<_> = shown
        .iter()
        .map(|group| row(group.exports.join(", "), group.bytes, group.largest_part.clone()))
        .collect();
    rows.extend((!rest.is_empty()).then(|| {
        row(format!("{} more", rest.len()), rest.iter().map(|group| group.bytes).sum(), None)
    }));
    rows.push(row("shared by many, and tables".to_owned(), shared.bytes, None));
    let columns = [
        ("only reachable from", Role::Name),
        ("bytes", Role::Number),
        ("share", Role::Number),
        ("largest part", Role::Text),
    ];
    [Block::Table(Table::new(columns, rows))].into_iter().chain(method(sizes)).collect()
}

fn method(sizes: &Sizes) -> Option<Block> {
    sizes.is_reach_estimated.then(|| {
        Block::line("A call through the table keeps all that it could reach, and data is told by its address. A library that twinprof builds has exact references.")
    })
}

pub fn way(sizes: &Sizes, Way { export, steps, bytes }: &Way) -> Document {
    let names = shorten(steps.iter().map(|(name, _)| &**name), &sizes.namespace);
    let rows = names.into_iter().zip(steps).map(|(name, (_, line))| {
        vec![Cell::Function(name), line.as_ref().map(place).unwrap_or_default().into()]
    });
    let weight =
        if *bytes > 0 { format!("It takes {}, and the", size(*bytes)) } else { "The".to_owned() };
    let own = steps.iter().rev().find_map(|(_, line)| line.as_ref());
    let through = own
        .map(|line| format!(", through {} in {}", place(line), line.function))
        .unwrap_or_default();
    let table = Table::new([("the shortest way", Role::Name), ("your line", Role::Text)], rows);
    [Block::line(format!("{weight} export {export} keeps it{through}.")), Block::Table(table)]
        .into_iter()
        .chain(method(sizes))
        .collect()
}

pub fn blamed(sizes: &Sizes) -> Option<Block> {
    let shown = &sizes.blamed[..sizes.blamed.len().min(BLAMED_LINES)];
    let names = shorten(shown.iter().map(|(line, _)| &*line.function), &sizes.namespace);
    let rows = names.into_iter().zip(shown).map(|(name, (line, bytes))| {
        vec![Cell::Function(name), place(line).into(), format!("+{}", grouped(*bytes)).into()]
    });
    let columns =
        [("what is new is kept by", Role::Name), ("at", Role::Text), ("bytes", Role::Number)];
    (!shown.is_empty()).then(|| Block::Table(Table::new(columns, rows)))
}

fn place(line: &OwnLine) -> String {
    if line.line > 0 { file_and_line(&line.file, line.line) } else { String::new() }
}

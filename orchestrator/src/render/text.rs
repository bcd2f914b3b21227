//! Lays a document out for a terminal of 100 columns.

use super::document::{Block, Cell, Document, Role, Table};
use crate::system::text::printable;

const WIDTH: usize = 100;
const INDENT: &str = "  ";
const GAP: &str = "  ";
/// Long names give way to remarks down to this width, and to numbers down to the next.
const ROOMY_NAME: usize = 32;
const NARROWEST_NAME: usize = 20;
const ROOM_FOR_REMARKS: usize = 30;

pub fn write(document: &Document) -> String {
    let blocks = document.iter().map(|block| match block {
        Block::Heading(facts, explanation) => {
            let mut lines = wrap(facts.iter().map(String::as_str), " · ", "", INDENT);
            lines.extend(explanation.iter().flat_map(|text| paragraph(text, "", INDENT)));
            lines
        }
        Block::Lines(lines) => lines.iter().flat_map(|line| paragraph(line, "", INDENT)).collect(),
        Block::Title(title) => paragraph(title, "", INDENT),
        Block::Code(lines) => {
            lines.iter().map(|line| format!("{INDENT}{}", printable(line))).collect()
        }
        Block::List(items) => wrap(items.iter().map(String::as_str), " · ", "", INDENT),
        Block::Caveats(all) => all.iter().flat_map(|text| paragraph(text, "! ", INDENT)).collect(),
        Block::Table(table) => table_lines(table),
    });
    Vec::from_iter(blocks.map(|lines| lines.join("\n") + "\n")).join("\n")
}

fn paragraph(text: &str, first_prefix: &str, prefix: &str) -> Vec<String> {
    wrap(text.split(' '), " ", first_prefix, prefix)
}

/// A piece too long for a line, such as a path, stays whole so that it can be copied.
fn wrap<'a>(
    pieces: impl Iterator<Item = &'a str>,
    joiner: &str,
    first_prefix: &str,
    prefix: &str,
) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for piece in pieces.map(printable) {
        match lines.last_mut() {
            None => lines.push(format!("{first_prefix}{piece}")),
            Some(line)
                if width(line) + width(joiner) + width(&piece) <= WIDTH || line.ends_with(':') =>
            {
                line.extend([joiner, &piece]);
            }
            Some(_) => lines.push(format!("{prefix}{piece}")),
        }
    }
    lines
}

fn table_lines(Table { columns, rows }: &Table) -> Vec<String> {
    let titles: Vec<Cell> = columns.iter().map(|column| column.title.clone().into()).collect();
    let has_titles = columns.iter().any(|column| !column.title.is_empty());
    let rows: Vec<&Vec<Cell>> = has_titles.then_some(&titles).into_iter().chain(rows).collect();
    let widest = |column| {
        rows.iter().filter_map(|row| row.get(column)).map(|c: &Cell| width(&c.text())).max()
    };
    let mut widths: Vec<usize> =
        (0..columns.len()).map(|column| widest(column).unwrap_or(0)).collect();

    let excess = |widths: &[usize]| {
        (INDENT.len() + widths.iter().sum::<usize>() + GAP.len() * (widths.len() - 1))
            .saturating_sub(WIDTH)
    };
    let name = columns.iter().position(|column| column.role == Role::Name);
    let last = columns.last().filter(|column| column.role == Role::Text).map(|_| columns.len() - 1);
    for (column, least) in
        [(last, ROOM_FOR_REMARKS), (name, ROOMY_NAME), (last, 0), (name, NARROWEST_NAME)]
    {
        if let Some(column) = column.filter(|&column| widths[column] > least) {
            widths[column] = widths[column].saturating_sub(excess(&widths)).max(least);
        }
    }

    let line = |row: &&Vec<Cell>| {
        let cells = row.iter().zip(columns).zip(&widths).map(|((cell, column), &width)| {
            let text = fit(cell, width);
            if column.role == Role::Number {
                format!("{text:>width$}")
            } else {
                format!("{text:width$}")
            }
        });
        format!("{INDENT}{}", Vec::from_iter(cells).join(GAP)).trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

fn fit(cell: &Cell, room: usize) -> String {
    let text = match cell {
        Cell::Remarks(remarks) => {
            let fewer = (1..=remarks.len()).rev().map(|count| remarks[..count].join(", "));
            let without_aside = remarks.first().and_then(|first| first.split(" (").next());
            let shortest = without_aside.unwrap_or_default();
            fewer.into_iter().find(|text| width(text) <= room).unwrap_or(shortest.to_owned())
        }
        Cell::Source(code) if width(code) > room => {
            code.chars().take(room.saturating_sub(1)).chain(['…']).collect()
        }
        _ => cell.text(),
    };
    without_middle(&text, room)
}

pub fn without_middle(text: &str, room: usize) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    if characters.len() <= room {
        return String::from_iter(characters);
    }
    // The end of a name says more than its start.
    let head = room.saturating_sub(1) * 2 / 5;
    let tail = characters.len() - room.saturating_sub(head + 1);
    characters[..head].iter().chain(&['…']).chain(&characters[tail..]).collect()
}

fn width(text: &str) -> usize {
    text.chars().count()
}

//! Fits a table into a terminal's width.

use indexmap::IndexSet;
use twinprof_model::profile::names::{ALIAS_SEPARATOR, without_paths_in_brackets};
use twinprof_model::system::terminal::{BOLD, FAINT, Look};
use twinprof_model::system::text::{printable, within};
use twinprof_model::system::wrapping::{INDENT, wrap};
use unicode_width::UnicodeWidthStr;

use super::document::{Cell, Role, Table};
use super::text_line::paint_verdicts;

const GAP: &str = "  ";
/// Long names give way to remarks down to a width in this range, by how far they can be shortened,
/// and to numbers down to the next.
const ROOMY_NAME: [usize; 2] = [32, 48];
const NARROWEST_NAME: usize = 20;
const ROOM_FOR_REMARKS: usize = 30;
/// Remarks in less room than this say nothing, and their title would be cut.
const NARROWEST_REMARK: usize = 13;

pub fn lines(table: &Table, look: Look) -> Vec<String> {
    let Table { columns, rows } = table;
    let titles: Vec<Cell> = columns.iter().map(|column| column.title.clone().into()).collect();
    let has_titles = columns.iter().any(|column| !column.title.is_empty());
    let rows: Vec<&Vec<Cell>> = has_titles.then_some(&titles).into_iter().chain(rows).collect();
    let widest = |column| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell: &Cell| cell.text().width()).max()
    };
    let mut widths = Vec::from_iter((0..columns.len()).map(|column| widest(column).unwrap_or(0)));

    let excess = |widths: &[usize]| {
        let used = widths.iter().filter(|width| **width > 0).map(|width| width + GAP.len());
        (INDENT.len() + used.sum::<usize>()).saturating_sub(GAP.len() + look.width)
    };
    let name = columns.iter().position(|column| column.role == Role::Name);
    let named = || table.rows.iter().filter_map(|row| row.get(name?));
    let names = Vec::from_iter(named().map(Cell::text).collect::<IndexSet<_>>());
    let least_width = |cell: &Cell| match cell {
        Cell::Function(name) if name.width() > ROOMY_NAME[0] => shortened(name, 0, &names).width(),
        _ => cell.text().width(),
    };
    let roomy = named().map(least_width).max().unwrap_or(0).clamp(ROOMY_NAME[0], ROOMY_NAME[1]);
    let last_role = columns.last().map(|column| column.role);
    let last = matches!(last_role, Some(Role::Text | Role::Verdict)).then(|| columns.len() - 1);
    let verdict_width = |row: &Vec<Cell>| match row.last() {
        Some(Cell::Remarks(all)) if last_role == Some(Role::Verdict) => Some(all.first()?.width()),
        _ => None,
    };
    let verdicts = table.rows.iter().filter_map(verdict_width).max().unwrap_or(0);
    // Only remarks and source may give way.
    let is_optional = |row: &Vec<Cell>| {
        matches!(row.get(columns.len() - 1), Some(Cell::Remarks(_) | Cell::Source(_)))
    };
    let last = last.filter(|_| table.rows.iter().any(is_optional));
    for (column, least) in
        [(last, ROOM_FOR_REMARKS), (name, roomy), (last, verdicts), (name, NARROWEST_NAME)]
    {
        if let Some(column) = column.filter(|&column| widths[column] > least) {
            let fitting = widths[column].saturating_sub(excess(&widths)).max(least);
            let is_useless = fitting < widths[column].min(NARROWEST_REMARK);
            widths[column] = if is_useless { verdicts } else { fitting };
        }
    }
    for column in (0..columns.len()).rev().filter(|column| columns[*column].role == Role::Detail) {
        if excess(&widths) > 0 {
            widths[column] = 0;
        }
    }
    if excess(&widths) > 0 {
        return records(table, look);
    }

    let lines = |(number, row): (usize, &&Vec<Cell>)| {
        let (mut own_line, mut remark_lines) = (None, Vec::new());
        let cells = row.iter().zip(columns).zip(&widths).filter(|(_, room)| **room > 0);
        let cells = cells.map(|((cell, column), &room)| {
            let is_title = has_titles && number == 0;
            let mut text = match cell {
                Cell::Function(name) => shortened(&printable(name), room, &names),
                _ if column.role == Role::Name && !is_title => printable(&cell.text()),
                Cell::Remarks(remarks) => fewer(remarks, room).unwrap_or_else(|| {
                    remark_lines = beneath(&remarks[0], look);
                    String::new()
                }),
                Cell::Source(code) if code.width() > room => {
                    String::from_iter(within(printable(code).chars(), room - 1)) + "…"
                }
                _ => without_middle(&cell.text(), room),
            };
            // A name is never cut, since it could then be neither told from others nor pasted.
            if text.width() > room {
                own_line = Some(format!("{INDENT}{}", std::mem::take(&mut text)));
            }
            let padding = " ".repeat(room.saturating_sub(text.width()));
            let text = match cell {
                _ if is_title => look.paint(&text, FAINT),
                Cell::Text(_) if column.role != Role::Name => paint_verdicts(&text, None, look),
                Cell::Remarks(_) if column.role == Role::Verdict => {
                    paint_verdicts(&text, None, look)
                }
                Cell::Remarks(_) => look.paint(&text, FAINT),
                _ => text,
            };
            if column.role.is_number() { padding + &text } else { text + &padding }
        });
        let line = format!("{INDENT}{}", Vec::from_iter(cells).join(GAP)).trim_end().to_owned();
        // The name goes on the side of the row on which its column is.
        let (above, below) = if name == Some(0) { (own_line, None) } else { (None, own_line) };
        above.into_iter().chain([line]).chain(below).chain(remark_lines)
    };
    rows.iter().enumerate().flat_map(lines).collect()
}

fn shortened(name: &str, room: usize, names: &[String]) -> String {
    let is_unique = |short: &String| {
        names
            .iter()
            .filter(|other| without_paths_in_brackets(other).as_ref() == Some(short))
            .count()
            == 1
    };
    let bare = without_paths_in_brackets(name).filter(|_| name.width() > room).filter(is_unique);
    bare.unwrap_or_else(|| without_leading_modules(name, room, names).to_owned())
}

/// Drops modules from the start of a path until it fits, for as long as no other of `names` ends
/// the same. The function and its type or module always stay.
fn without_leading_modules<'a>(name: &'a str, room: usize, names: &[String]) -> &'a str {
    let is_module = |part: &str| part.chars().all(|sign| sign.is_alphanumeric() || sign == '_');
    let mut short = name;
    while let Some((first, rest)) = short.split_once("::")
        && short.width() > room
        && is_module(first)
        && !name.contains(ALIAS_SEPARATOR)
        && rest.split("::{").next().is_some_and(|path| path.contains("::"))
        && names.iter().filter(|other| other.ends_with(rest)).count() <= 1
    {
        short = rest;
    }
    short
}

/// Lays out a table whose figures do not fit side by side, with a few lines for each row.
fn records(Table { columns, rows }: &Table, look: Look) -> Vec<String> {
    let name = columns.iter().position(|column| column.role == Role::Name).unwrap_or(0);
    let record = |row: &Vec<Cell>| {
        let others = row.iter().zip(columns).enumerate().filter(|(place, _)| *place != name);
        let others = others.filter(|(_, (cell, _))| !cell.text().is_empty());
        let others = Vec::from_iter(others.map(|(_, (cell, column))| {
            format!("{} {}", column.title, cell.text().trim()).trim().to_owned()
        }));
        let room = look.width - 2 * INDENT.len();
        let title = printable(&row.get(name).map(Cell::text).unwrap_or_default());
        let lines = wrap(others.iter().map(String::as_str), " · ", ["", ""], room);
        let lines = lines.iter().flat_map(|line| wrap(line.split(' '), " ", ["", ""], room));
        let lines =
            lines.map(|line| format!("{INDENT}{INDENT}{}", paint_verdicts(&line, None, look)));
        Vec::from_iter([format!("{INDENT}{}", look.paint(&title, BOLD))].into_iter().chain(lines))
    };
    let title = Some(&columns[name].title).filter(|title| !title.is_empty());
    let title = title.map(|title| look.paint(&without_middle(title, look.width), FAINT));
    title.into_iter().chain(rows.iter().flat_map(record)).collect()
}

/// As many of the remarks as fit, or else the first without its aside, if that fits.
fn fewer(remarks: &[String], room: usize) -> Option<String> {
    let first = remarks.first().map_or("", String::as_str);
    let without_aside = first.split(" (").next()?.split(": ").next()?;
    let whole = (1..=remarks.len()).rev().map(|count| remarks[..count].join(", "));
    let mut choices = whole.chain([without_aside.to_owned()]).map(|text| printable(&text));
    choices.find(|text| text.width() <= room)
}

/// A remark goes under its row rather than be cut, since it holds a name, a place or a cause.
fn beneath(remark: &str, look: Look) -> Vec<String> {
    let lines = wrap(remark.split(' '), " ", ["", ""], look.width - 2 * INDENT.len());
    // The remarks' column is the last, so this keeps them clear of the figures.
    let widest = lines.iter().map(|line| line.width()).max().unwrap_or(0);
    let padding = " ".repeat(look.width.saturating_sub(widest));
    lines.iter().map(|line| format!("{padding}{}", look.paint(line, FAINT))).collect()
}

pub fn without_middle(text: &str, room: usize) -> String {
    let text = printable(text);
    if text.width() <= room {
        return text;
    }
    // The end of a name says more than its start.
    let head = room.saturating_sub(1) * 2 / 5;
    let tail = within(text.chars().rev(), room.saturating_sub(head + 1));
    within(text.chars(), head).into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_stays_when_its_remarks_have_no_room() {
        let remarks = Cell::Remarks(vec!["NOT MEASURED".to_owned(), "in parse".to_owned()]);
        let row = vec!["a_case_whose_name_is_rather_long_indeed".into(), "12345".into(), remarks];
        let table = Table::new([("", Role::Name), ("", Role::Number), ("", Role::Verdict)], [row]);
        for width in [40, 50, 60] {
            let text = lines(&table, Look { width, ..Look::PLAIN }).join("\n");
            assert!(text.contains("NOT MEASURED") && text.contains("rather_long_indeed"), "{text}");
        }
    }

    #[test]
    fn a_remark_without_room_goes_under_its_row_and_is_never_cut() {
        let rows = [("first", "pulldown_cmark_escape 6.7"), ("second", "std 4.5 (Vec::push)")];
        let rows = rows.map(|(name, remark)| {
            vec![name.into(), "1234567890123".into(), Cell::Remarks(vec![remark.to_owned()])]
        });
        let table = Table::new([("", Role::Name), ("", Role::Number), ("", Role::Text)], rows);
        assert_eq!(
            lines(&table, Look { width: 40, ..Look::PLAIN }),
            [
                "  first   1234567890123",
                "               pulldown_cmark_escape 6.7",
                "  second  1234567890123  std 4.5"
            ]
        );
    }

    #[test]
    fn a_long_name_loses_modules_or_gets_a_line_and_is_never_cut() {
        let names = [
            "simd::avx2::runtime::Matcher::match_header_value",
            "left::deep::inside::same::unique_name",
            "right::deep::inside::same::unique_name",
        ];
        let rows = names.map(|name| vec![Cell::Function(name.to_owned()), "1234567890".into()]);
        let table = Table::new([("", Role::Name), ("", Role::Number)], rows);
        let lines = lines(&table, Look { width: 44, ..Look::PLAIN });
        let words: Vec<Vec<&str>> =
            lines.iter().map(|line| line.split_whitespace().collect()).collect();
        let figure = "1234567890";
        assert_eq!(
            words,
            [
                &["Matcher::match_header_value", figure][..],
                &[names[1]],
                &[figure],
                &[names[2]],
                &[figure]
            ]
        );
    }
}

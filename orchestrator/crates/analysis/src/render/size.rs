//! What `size` says.

use twinprof_model::profile::names::{NAMES, OTHER_CODE, TABLES};

use super::document::{Block, Cell, Document, Role, Table};
use super::names::{helper_name, shorten, shorten_paths};
use super::numbers::{grouped, percent, plural, relative_change, size};
use super::{Page, json, size_retention, with_caveats};
use crate::analysis::{Machinery, SizeRow, Sizes};

const ROWS_IN_OVERVIEW: usize = 5;
const ROWS_IN_LIST: usize = 15;
const SHOWN_CALLERS: usize = 3;
/// Machinery with a smaller share of the file gets no line in the overview.
const NOTABLE_SHARE: f64 = 0.01;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum SizeList {
    Section,
    Crate,
    File,
    Function,
    /// Functions that were compiled several times, for different types
    Generic,
    /// What only each export keeps alive
    Export,
}

pub struct SizePage {
    /// The sizes on each back end.
    pub all: Vec<Sizes>,
    /// The list to show, or `None` for the overview.
    pub list: Option<SizeList>,
    pub top: Option<usize>,
    pub next: Option<String>,
}

impl Page for SizePage {
    type Json = Vec<json::Size>;

    fn document(&self) -> Document {
        let mut document = Vec::new();
        for sizes in &self.all {
            let mut body = vec![heading(sizes)];
            match self.list {
                _ if let Some(way) = &sizes.way => body.extend(size_retention::way(sizes, way)),
                Some(SizeList::Export) => {
                    body.extend(size_retention::by_export(sizes, self.rows(ROWS_IN_LIST)))
                }
                Some(list) => body.push(self.block(sizes, list, ROWS_IN_LIST)),
                None => body.extend(self.overview(sizes)),
            }
            let free = sizes
                .download
                .map(|download| download.names())
                .filter(|bytes| *bytes > 0 && sizes.way.is_none());
            body.extend(free.map(|bytes| Block::line(format!("Free to drop: the names and debug info, {} after brotli. wasm-opt drops them, as does `strip = true`.", size(bytes)))));
            document.extend(with_caveats(&sizes.caveats, body));
        }
        document.extend(self.next.iter().map(|next| Block::Next(vec![next.clone()])));
        document
    }

    fn json(&self) -> Self::Json {
        let top = self.top.filter(|top| *top > 0).unwrap_or(usize::MAX);
        self.all.iter().map(|sizes| json::Size::new(sizes, top)).collect()
    }
}

impl SizePage {
    fn rows(&self, usual: usize) -> usize {
        self.top.map_or(usual, |top| if top == 0 { usize::MAX } else { top })
    }

    fn overview(&self, sizes: &Sizes) -> Document {
        // A lone export keeps everything, which says nothing.
        let has_exports =
            sizes.retained.len() > 2 && sizes.download.is_some() && sizes.base.is_none();
        let mut blocks = if has_exports {
            size_retention::by_export(sizes, self.rows(ROWS_IN_OVERVIEW))
        } else {
            Vec::new()
        };
        blocks.extend(size_retention::blamed(sizes));
        if !sizes.has_names {
            blocks.push(self.block(sizes, SizeList::Section, ROWS_IN_LIST));
            return blocks;
        }
        blocks.push(self.block(sizes, SizeList::Crate, ROWS_IN_OVERVIEW));
        if sizes.crates.iter().any(|row| row.before != Some(row.bytes)) {
            blocks.push(self.block(sizes, SizeList::Function, ROWS_IN_OVERVIEW));
        }
        if sizes.base.is_none() {
            let is_notable =
                |code: &&Machinery| code.bytes as f64 > NOTABLE_SHARE * sizes.total.raw as f64;
            let notable = sizes.machinery.iter().filter(is_notable);
            let lines = Vec::from_iter(notable.map(|code| machinery(code, &sizes.namespace)));
            blocks.extend(self.never_ran(sizes));
            blocks.extend((!lines.is_empty()).then_some(Block::Lines(lines)));
        }
        blocks
    }

    fn never_ran(&self, sizes: &Sizes) -> Option<Block> {
        let rows = sizes.functions.iter().filter(|row| row.ran == Some(false));
        let rows = Vec::from_iter(rows.map(|row| SizeRow { ran: None, ..row.clone() }));
        let title = format!("never ran: {}", size(rows.iter().map(|row| row.bytes).sum()));
        (!rows.is_empty())
            .then(|| self.table(sizes, SizeList::Function, &title, rows, ROWS_IN_OVERVIEW))
    }

    fn block(&self, sizes: &Sizes, list: SizeList, usual_rows: usize) -> Block {
        let (title, mut rows) = match list {
            SizeList::Section => ("section", sizes.sections.clone()),
            SizeList::Crate => ("crate", sizes.crates.clone()),
            SizeList::File => ("file", sizes.files.clone()),
            SizeList::Function | SizeList::Export => {
                let rest = sizes
                    .crates
                    .iter()
                    .filter(|row| [OTHER_CODE, TABLES, NAMES].contains(&&*row.name));
                let rows = sizes.functions.iter().chain(&sizes.data).chain(rest);
                ("function or data", rows.cloned().collect())
            }
            SizeList::Generic => ("generic function", sizes.generics.clone()),
        };
        rows.sort_by_key(SizeRow::rank);
        rows.retain(|row| row.before != Some(row.bytes));
        match &sizes.base {
            Some(_) if rows.is_empty() => Block::line(format!("No {title} changed in size.")),
            None if rows.is_empty() => Block::line(format!("It has no {title} that is known.")),
            _ => self.table(sizes, list, title, rows, usual_rows),
        }
    }

    fn table(
        &self,
        sizes: &Sizes,
        list: SizeList,
        title: &str,
        mut rows: Vec<SizeRow>,
        usual_rows: usize,
    ) -> Block {
        let top = self.rows(usual_rows);
        let rest = rows.split_off(top.min(rows.len()));
        let names = rows.iter().map(|row| &*row.name);
        let mut names = match list {
            SizeList::File => shorten_paths(&Vec::from_iter(names)),
            _ => shorten(names, &sizes.namespace),
        };
        let shown = rows.len();
        if !rest.is_empty() {
            names.push(format!("{} more", grouped(rest.len() as i128)));
            let before = rest.iter().map(|row| row.before).sum();
            rows.push(SizeRow {
                before,
                ..SizeRow::new("", rest.iter().map(|row| row.bytes).sum())
            });
        }
        let is_code = matches!(list, SizeList::Function | SizeList::Generic);
        let cells = rows.iter().zip(names).enumerate().map(|(index, (row, name))| {
            let name = if is_code && index < shown { Cell::Function(name) } else { name.into() };
            let mut cells = vec![name];
            cells.extend(figures(row, sizes.total.raw).into_iter().map(Cell::from));
            let copies = row.copies.map(|copies| format!("{copies} copies"));
            let never = (row.ran == Some(false)).then(|| "never ran".to_owned());
            cells.push(Cell::Remarks(copies.into_iter().chain(never).collect()));
            cells
        });
        let numbers: &[&str] =
            if sizes.base.is_some() { &["before", "after", "change"] } else { &["bytes", "share"] };
        let numbers = numbers.iter().map(|title| (*title, Role::Number));
        let columns = [(title, Role::Name)].into_iter().chain(numbers).chain([("", Role::Text)]);
        Block::Table(Table::new(columns, cells))
    }
}

fn figures(row: &SizeRow, total: u64) -> Vec<String> {
    match row.before {
        None => vec![grouped(row.bytes), percent(row.bytes as f64, total as i64) + "%"],
        Some(before) => vec![grouped(before), grouped(row.bytes), difference(before, row.bytes)],
    }
}

fn difference(before: u64, after: u64) -> String {
    let sign = if after > before { "+" } else { "" };
    format!("{sign}{}", grouped(i128::from(after) - i128::from(before)))
}

fn heading(sizes: &Sizes) -> Block {
    let Sizes { name, backend, revision, total, base, .. } = sizes;
    let mut facts = vec![name.clone(), backend.to_string()];
    let Some((base, before)) = base else {
        facts.extend(revision.clone());
        facts.extend([size(total.raw), format!("gzip {}", size(total.gzip))]);
        facts.push(format!("brotli {}", size(total.brotli)));
        let data: u64 = sizes.data.iter().map(|row| row.bytes).sum();
        let has_names = sizes.sections.iter().any(|section| section.name == NAMES);
        let what = format!(
            "{} debug info and names. {} of it is data.",
            if has_names { "With its" } else { "Without" },
            size(data)
        );
        facts.extend(sizes.ships.clone());
        return Block::Heading(facts, download(sizes).into_iter().chain([what]).collect());
    };
    facts.push(format!("{base} → {}", revision.as_deref().unwrap_or("the working tree")));
    let change = |(label, before, after): (&str, u64, u64)| {
        let relative = relative_change(before as i64, after as i64);
        format!("{label}{} ({}, {relative})", size(after), difference(before, after))
    };
    let totals = [
        ("", before.raw, total.raw),
        ("gzip ", before.gzip, total.gzip),
        ("brotli ", before.brotli, total.brotli),
    ];
    facts.extend(sizes.ships.clone());
    let downloads =
        sizes.base_download.zip(sizes.download).filter(|(_, after)| after.total() != *total);
    let download = downloads.map(|(before, after)| {
        change(("The download after brotli: ", before.total().brotli, after.total().brotli))
    });
    Block::Heading(facts, [totals.map(change).join(" · ")].into_iter().chain(download).collect())
}

fn download(sizes: &Sizes) -> Option<String> {
    let download = sizes.download.filter(|download| download.total() != download.stripped)?;
    let parts = [
        ("wasm", download.stripped.brotli),
        ("names", download.names()),
        ("glue", download.glue.brotli),
    ];
    let parts: Vec<String> = parts
        .iter()
        .filter(|(_, bytes)| *bytes > 0)
        .map(|(name, bytes)| format!("{name} {}", size(*bytes)))
        .collect();
    let total = download.total();
    Some(format!(
        "The download is {} after brotli = {}; {} raw.",
        size(total.brotli),
        parts.join(" + "),
        size(total.raw)
    ))
}

fn machinery(Machinery { name, bytes, callers }: &Machinery, namespace: &[String]) -> String {
    let start = format!("std's code for {name} takes {}", size(*bytes));
    if callers.is_empty() {
        return format!("{start}, and only std calls it.");
    }
    let calls = plural(callers.iter().map(|caller| caller.calls).sum(), "call");
    let shown = &callers[..callers.len().min(SHOWN_CALLERS)];
    let names = shorten(shown.iter().map(|caller| &*caller.name), namespace);
    let described = names.iter().zip(shown).map(|(name, caller)| {
        format!("{name} ({}, {})", caller.calls, helper_name(&caller.callee))
    });
    let most = if shown.len() < callers.len() { ", above all" } else { "" };
    format!("{start}, for {calls}{most} in {}.", Vec::from_iter(described).join(", "))
}

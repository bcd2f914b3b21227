//! What `lines --asm` adds: the instructions in the order of their addresses, under their lines.

use super::document::{Block, Cell, Role, Table};
use super::names::helper_name;
use super::numbers::{compact, plural, time};
use crate::analysis::{CostedInstruction, Lines, Loop, MachineCode};

/// A function that was inlined in many places shows this many of them for each back end.
const MOST_COPIES: usize = 3;

pub fn blocks(lines: &Lines) -> Vec<Block> {
    let mut blocks = Vec::new();
    for copies in lines.machine_code.chunk_by(|a, b| a.backend == b.backend) {
        for code in copies.iter().take(MOST_COPIES) {
            let place = if code.within == lines.function {
                String::new()
            } else {
                format!(", inlined in {}", code.within)
            };
            blocks.push(Block::Title(format!("{} code{place}", code.backend)));
            blocks.push(Block::Table(table(lines, code)));
        }
        if copies.len() > MOST_COPIES {
            let more = copies.len() - MOST_COPIES;
            blocks.push(Block::line(format!(
                "… and {more} more that cost less, which --format json has."
            )));
        }
    }
    blocks
}

fn table(lines: &Lines, code: &MachineCode) -> Table {
    let is_shown = |instruction: &CostedInstruction| {
        instruction.place.is_some() && (instruction.runs != Some(0) || instruction.cpu_ns > 0)
    };
    let note = |line: String, text: String| {
        vec!["".into(), "".into(), line.into(), Cell::Source(text), Cell::Remarks(Vec::new())]
    };
    let (mut rows, mut place, mut hidden) = (Vec::new(), None, Vec::new());
    let mut unopened: Vec<&Loop> =
        code.loops.iter().filter(|found| code.turns(found) != Some(0)).collect();
    unopened.sort_by_key(|found| std::cmp::Reverse(found.members.len()));
    let turning = unopened.clone();

    for (index, instruction) in code.instructions.iter().enumerate() {
        if !is_shown(instruction) {
            hidden.push(instruction);
            continue;
        }
        let has_it = |found: &&Loop| found.members.binary_search(&index).is_ok();
        let opened: Vec<&Loop> = unopened.extract_if(.., |found| has_it(found)).collect();
        let outer = turning.iter().copied().filter(has_it).count() - opened.len();
        if !hidden.is_empty() && !rows.is_empty() {
            rows.push(note(String::new(), "│ ".repeat(outer) + &gap(&hidden)));
        }
        hidden.clear();
        for (depth, found) in (outer..).zip(&opened) {
            rows.push(note(
                String::new(),
                format!("{}┌ {}", "│ ".repeat(depth), describe(code, found)),
            ));
            place = None;
        }
        let bars = "│ ".repeat(outer + opened.len());
        let here =
            instruction.place.as_ref().map(|(file, line)| (file, *line, instruction.is_inferred));
        if let Some((path, line, is_inferred)) = here.filter(|_| here != place) {
            let source = lines
                .files
                .iter()
                .find(|file| file.path == *path)
                .and_then(|file| file.text_of(line));
            let number = match line {
                0 => "?".to_owned(),
                _ if is_inferred => format!("~{line}"),
                _ => line.to_string(),
            };
            rows.push(note(number, format!("{bars}{}", source.unwrap_or_default().trim())));
        }
        place = here;
        let remarks = instruction.is_vector.then(|| "vector".to_owned()).into_iter();
        rows.push(vec![
            if instruction.cpu_ns > 0 { time(instruction.cpu_ns as f64) } else { String::new() }
                .into(),
            instruction.runs.map(|runs| compact(runs as f64)).unwrap_or_default().into(),
            "".into(),
            Cell::Source(format!("{bars}  {:x}  {}", instruction.address, instruction.text)),
            Cell::Remarks(remarks.chain(instruction.inlined.as_deref().map(helper_name)).collect()),
        ]);
    }
    let numbers = ["time", "runs", "line"].map(|title| (title, Role::Number));
    Table::new(numbers.into_iter().chain([("", Role::Name), ("", Role::Text)]), rows)
}

fn gap(hidden: &[&CostedInstruction]) -> String {
    let why = match hidden.iter().all(|instruction| instruction.runs == Some(0)) {
        true => "that never ran",
        false => "of other functions",
    };
    format!("  … {} {why}", plural(hidden.len(), "instruction"))
}

fn describe(code: &MachineCode, found: &Loop) -> String {
    let Some(turns) = code.turns(found) else {
        let vector = code.members(found).filter(|member| member.is_vector).count();
        return format!("loop of {}, {vector} vector", plural(found.members.len(), "instruction"));
    };
    let each_turn = |only_vector: bool| {
        let members = code.members(found).filter(|member| member.is_vector || !only_vector);
        compact(
            (members.filter_map(|member| member.runs).sum::<u64>() as f64 / turns as f64).round(),
        )
    };
    format!(
        "loop: {} turns of {} instructions, {} vector",
        compact(turns as f64),
        each_turn(false),
        each_turn(true)
    )
}

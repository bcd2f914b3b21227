//! Lays a document out for a terminal. Colour comes last, and so takes up no width.

use twinprof_model::system::terminal::{BOLD, COMMAND, Look, WARNING};
use twinprof_model::system::text::printable;
use twinprof_model::system::wrapping::{INDENT, PROSE_WIDTH, paragraph, wrap};

use super::document::{Block, Document};
use super::text_line::paint_verdicts;
use super::text_table;

const NEXT: &str = "Next: ";

pub fn write(document: &Document, look: Look) -> String {
    let room = look.width.min(PROSE_WIDTH);
    let paragraph = |text: &str, prefix: &str| paragraph(text, prefix, room);
    let list = |items: &[String]| {
        let lines = wrap(items.iter().map(String::as_str), " · ", ["", INDENT], room);
        Vec::from_iter(lines.iter().flat_map(|line| paragraph(line, "")))
    };
    let painted =
        |lines: Vec<String>, style| lines.iter().map(|line| look.paint(line, style)).collect();
    let blocks = document.iter().map(|block| match block {
        Block::Heading(facts, explanation) => {
            let facts = list(facts).into_iter().map(|line| paint_verdicts(&line, Some(BOLD), look));
            facts.chain(explanation.iter().flat_map(|text| paragraph(text, ""))).collect()
        }
        Block::Verdict(verdict, facts) => {
            let lines = if look.width < PROSE_WIDTH {
                paragraph(verdict, "")
            } else {
                vec![printable(verdict)]
            };
            lines
                .iter()
                .map(|line| paint_verdicts(line, Some(BOLD), look))
                .chain(list(facts))
                .collect()
        }
        Block::Lines(lines) => lines.iter().flat_map(|line| paragraph(line, "")).collect(),
        Block::Title(title) => painted(paragraph(title, ""), BOLD),
        Block::Code(lines) => lines
            .iter()
            .map(|line| format!("{INDENT}{}", look.paint(&printable(line), COMMAND)))
            .collect(),
        Block::List(items) => list(items),
        Block::Caveats(caveats) => {
            let marked = |line: String| match line.strip_prefix('!') {
                Some(rest) => look.paint("!", WARNING) + rest,
                None => line,
            };
            caveats.iter().flat_map(|text| paragraph(text, "! ")).map(marked).collect()
        }
        Block::Table(table) => text_table::lines(table, look),
        // A command stays whole, so that it can be copied.
        Block::Next(commands) => {
            let starts =
                [NEXT.to_owned()].into_iter().chain(std::iter::repeat(" ".repeat(NEXT.len())));
            starts
                .zip(commands)
                .map(|(start, command)| start + &look.paint(&printable(command), COMMAND))
                .collect()
        }
        Block::Folded(title, inner) => {
            vec![look.paint(&printable(title), BOLD), write(inner, look).trim_end().to_owned()]
        }
    });
    Vec::from_iter(blocks.map(|lines: Vec<String>| lines.join("\n") + "\n")).join("\n")
}

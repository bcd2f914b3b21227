//! Lays a document out as GitHub's Markdown, in which users' text stays text.

use twinprof_model::system::text::printable;

use super::document::{Block, Cell, Document, Table};
use super::markup;

pub fn write(document: &Document) -> String {
    let blocks = document.iter().map(|block| match block {
        Block::Heading(facts, explanation) => {
            let heading = format!("**{}**", escape(facts.join(" · ").trim()));
            Vec::from_iter([heading].into_iter().chain(explanation.iter().map(|line| escape(line))))
                .join("\n\n")
        }
        Block::Verdict(verdict, facts) => {
            format!("**{}**\n\n{}", escape(verdict), escape(&facts.join(" · ")))
        }
        Block::Lines(lines) => Vec::from_iter(lines.iter().map(|line| prose(line))).join("\n\n"),
        Block::Title(title) => format!("### {}", escape(title)),
        // Indented code has no fence that its contents could close.
        Block::Code(lines) => {
            Vec::from_iter(lines.iter().map(|line| format!("    {}", printable(line)))).join("\n")
        }
        Block::List(items) => escape(&items.join(" · ")),
        Block::Caveats(caveats) => {
            Vec::from_iter(caveats.iter().map(|text| format!("> **Caveat:** {}", prose(text))))
                .join("\n>\n")
        }
        Block::Table(table) => table_text(table),
        Block::Next(commands) => {
            format!(
                "Next: {}",
                Vec::from_iter(commands.iter().map(|command| code(command))).join(" · ")
            )
        }
        Block::Folded(title, inner) => {
            format!(
                "<details><summary>{}</summary>\n\n{}\n</details>",
                markup::escape(title),
                write(inner)
            )
        }
    });
    Vec::from_iter(blocks.map(|block| block + "\n")).join("\n")
}

fn table_text(Table { columns, rows }: &Table) -> String {
    let line = |mut cells: Vec<String>| {
        cells.resize(columns.len(), String::new());
        format!("| {} |", cells.join(" | "))
    };
    let titles = columns.iter().map(|column| escape(&column.title));
    let rules = columns.iter().map(|c| if c.role.is_number() { "--:" } else { ":--" }.to_owned());
    let cell = |cell: &Cell| match cell {
        Cell::Function(name) | Cell::Source(name) if !name.trim().is_empty() => {
            // In a table even a code span ends at a bare `|`.
            code(name).replace('|', "\\|")
        }
        _ => escape(&cell.text()),
    };
    let body = rows.iter().map(|row| line(row.iter().map(cell).collect()));
    Vec::from_iter([line(titles.collect()), line(rules.collect())].into_iter().chain(body))
        .join("\n")
}

/// Escapes a message, but keeps the commands and names between its backticks as code.
fn prose(text: &str) -> String {
    let pieces = Vec::from_iter(text.split('`'));
    let is_paired = pieces.len() % 2 == 1 && !text.contains("``");
    // Within a word a backtick is part of a name, and a URL before it would swallow it.
    let stands_apart = |around: &[&str]| {
        (around[0].is_empty() || around[0].ends_with(' '))
            && !around[2].starts_with(char::is_alphanumeric)
    };
    if !is_paired || !pieces.windows(3).step_by(2).all(stands_apart) {
        return escape(text);
    }
    let written = |(index, piece)| if index % 2 == 1 { code(piece) } else { escape(piece) };
    pieces.into_iter().enumerate().map(written).collect()
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '@' => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

fn code(name: &str) -> String {
    let longest_run = name.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{padding}{}{padding}{fence}", printable(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paired_backticks_around_words_make_code() {
        assert_eq!(prose("Run `ab -w a_b` on <x>."), "Run `ab -w a_b` on &lt;x&gt;.");
        for text in ["www.a.com/`<b>`", "a.so`f and a.so`g", "`anonymous' and `anonymous'"] {
            assert_eq!(prose(text), escape(text));
        }
        assert_eq!(prose("`a` `<b>"), "\\`a\\` \\`&lt;b&gt;");
        assert_eq!(prose("``<b>``"), "\\`\\`&lt;b&gt;\\`\\`");
    }
}

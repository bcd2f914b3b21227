//! The list of commands, by the question that each answers.

use twinprof_model::system::terminal::Look;

use super::document::{Block, Cell, Role, Table};
use super::text;

pub struct Question {
    pub text: &'static str,
    /// An example without `twinprof`, and what it does.
    pub commands: &'static [(&'static str, &'static str)],
}

pub fn help(about: &str, questions: &[Question], closing: &[&str], look: Look) -> String {
    let examples = questions.iter().flat_map(|question| question.commands);
    let widest = examples.map(|(example, _)| example.len()).max().unwrap_or(0);
    let mut document = vec![Block::line(about), Block::line("Usage: twinprof COMMAND [FLAGS]")];
    for Question { text, commands } in questions {
        let row = |(example, what): &(&str, &str)| {
            vec![Cell::from(format!("{example:widest$}")), (*what).into()]
        };
        let table = Table::new([("", Role::Text); 2], commands.iter().map(row));
        document.push(Block::Folded((*text).to_owned(), vec![Block::Table(table)]));
    }
    document.push(Block::Lines(closing.iter().map(|line| (*line).to_owned()).collect()));
    text::write(&document, look)
}

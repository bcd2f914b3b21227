//! What `doctor` says.

use super::document::{Block, Document, Role, Table};
use super::{Page, json};
use crate::profile::Finding;

impl Page for [Finding] {
    type Json = json::Findings;

    fn document(&self) -> Document {
        let row = |finding: &Finding| {
            let state = if finding.remedy.is_some() { "gap" } else { "ok" };
            vec![(&*finding.name).into(), state.into(), (&*finding.found).into()]
        };
        let table = Table::new(
            [("", Role::Text), ("", Role::Text), ("", Role::Name)],
            self.iter().map(row),
        );
        let remedies =
            self.iter().filter_map(|f| Some(format!("{}: {}.", f.name, f.remedy.as_ref()?)));
        let remedies: Vec<String> = remedies.collect();
        [Block::Table(table)]
            .into_iter()
            .chain((!remedies.is_empty()).then_some(Block::Lines(remedies)))
            .collect()
    }

    fn json(&self) -> Self::Json {
        self.into()
    }
}

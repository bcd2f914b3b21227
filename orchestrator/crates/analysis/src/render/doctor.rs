//! What `doctor` says.

use twinprof_model::profile::Finding;

use super::document::{Block, Document, Role, Table};
use super::numbers::plural;
use super::{Page, json};

impl Page for [Finding] {
    type Json = json::Findings;

    fn document(&self) -> Document {
        let row = |finding: &Finding| {
            let state = if finding.remedy.is_some() { "gap" } else { "ok" };
            vec![(&*finding.name).into(), state.into(), (&*finding.found).into()]
        };
        let table = Table::new([("", Role::Text); 3], self.iter().map(row));
        let gaps = self.iter().filter(|finding| finding.remedy.is_some());
        let answer = match Vec::from_iter(gaps.map(|gap| &*gap.name))[..] {
            [] => "Everything works on this machine.".to_owned(),
            ref names => {
                format!("This machine has {}: {}.", plural(names.len(), "gap"), names.join(", "))
            }
        };
        let remedies =
            self.iter().filter_map(|f| Some(format!("{}: {}.", f.name, f.remedy.as_ref()?)));
        let remedies: Vec<String> = remedies.collect();
        [Block::Heading(vec![answer], Vec::new()), Block::Table(table)]
            .into_iter()
            .chain((!remedies.is_empty()).then_some(Block::Lines(remedies)))
            .collect()
    }

    fn json(&self) -> Self::Json {
        self.into()
    }
}

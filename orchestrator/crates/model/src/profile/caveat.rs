//! Caveats, which say what a result is missing and what to do about it.

mod kind;

use std::fmt;

use indexmap::{IndexMap, IndexSet};
pub use kind::CaveatKind;
use serde::{Deserialize, Serialize};

/// A limit on what a result shows. Code branches on its kind, since its wording may change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Caveat {
    pub kind: CaveatKind,
    /// Each distinct statement of what is missing, with the back ends or sides that it is about.
    statements: Vec<(Vec<String>, String)>,
    remedy: String,
}

/// A caveat as a capture holds it.
#[derive(Serialize, Deserialize)]
struct Stored {
    code: String,
    message: String,
}

impl CaveatKind {
    /// Makes a caveat. `statement` is whole sentences: what is missing, and how large that is.
    pub fn says(self, statement: impl Into<String>) -> Caveat {
        let statements = vec![(Vec::new(), statement.into())];
        Caveat { kind: self, statements, remedy: String::new() }
    }
}

impl Caveat {
    /// Adds the advice, which is printed once however many back ends have this caveat.
    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    /// Names the back end, side or case that the caveat is about.
    pub fn about(mut self, subject: impl ToString) -> Self {
        for (subjects, statement) in &mut self.statements {
            if !subjects.is_empty() {
                *statement = format!("{}: {statement}", subjects.join(", "));
            }
            *subjects = vec![subject.to_string()];
        }
        self
    }

    /// Returns the stable name that JSON carries.
    pub fn code(&self) -> &'static str {
        self.kind.code()
    }

    /// Returns what is missing, without the remedy.
    pub fn statement(&self) -> String {
        let sentence = |(subjects, statement): &(Vec<String>, String)| match &subjects[..] {
            [] => statement.clone(),
            _ => format!("{}: {statement}", subjects.join(", ")),
        };
        self.statements.iter().map(sentence).collect::<Vec<_>>().join(" ")
    }

    /// Joins the caveats that have one kind and one remedy, so that nothing is said twice.
    pub fn merged(caveats: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut groups: IndexMap<_, IndexMap<String, IndexSet<String>>> = IndexMap::new();
        for Self { kind, statements, remedy } in caveats {
            for (subjects, statement) in statements {
                // Without a remedy in common, two statements of one kind are two caveats.
                let distinction = remedy.is_empty().then(|| statement.clone());
                let group = groups.entry((kind, remedy.clone(), distinction)).or_default();
                group.entry(statement).or_default().extend(subjects);
            }
        }
        let mut merged = Vec::new();
        for ((kind, remedy, _), group) in groups {
            let statements = group.into_iter().map(|(text, on)| (on.into_iter().collect(), text));
            merged.push(Self { kind, statements: statements.collect(), remedy });
        }
        merged
    }

    /// Spells a share of a total as caveats do.
    pub fn percent(share: f64) -> String {
        match share * 100.0 {
            ..0.05 => "under 0.1%".to_owned(),
            percent => format!("{percent:.1}%"),
        }
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(format!("{} {}", self.statement(), self.remedy).trim_end())
    }
}

impl From<Stored> for Caveat {
    fn from(Stored { code, message }: Stored) -> Self {
        CaveatKind::from_code(code).says(message)
    }
}

impl From<Caveat> for Stored {
    fn from(caveat: Caveat) -> Self {
        Self { code: caveat.code().to_owned(), message: caveat.to_string() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remedy_is_printed_once_after_each_back_ends_own_figure() {
        let few = |backend, samples| {
            let statement = format!("Only {samples} samples.");
            CaveatKind::FewSamples.says(statement).with_remedy("Run longer.").about(backend)
        };
        let merged = Caveat::merged([few("a", 5), few("b", 7), few("c", 5)]);
        let messages: Vec<_> = merged.iter().map(Caveat::to_string).collect();
        assert_eq!(messages, ["a, c: Only 5 samples. b: Only 7 samples. Run longer."]);
    }

    #[test]
    fn a_stored_code_that_this_release_does_not_know_is_kept() {
        let stored = r#"{"code":"from_another_release","message":"Words."}"#;
        let caveat: Caveat = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&caveat).unwrap(), stored);
    }
}

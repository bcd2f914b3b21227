//! Finds the functions whose work went on under another name, so that it does not read as one
//! function gone and another grown.

use std::collections::BTreeMap;

/// A smaller share of all the work could match another function's by chance.
const LEAST_SHARE: f64 = 0.01;
/// A renamed function's count stays within this share. An inlined one also loses its call.
const RENAMED_WITHIN: f64 = 0.05;
const INLINED_WITHIN: f64 = 0.25;

#[derive(Clone, Debug, PartialEq, serde::Serialize, schemars::JsonSchema)]
pub struct Move {
    pub kind: MoveKind,
    /// The function that is gone. Its earlier values count as those of `to`.
    pub from: String,
    pub to: String,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MoveKind {
    /// It has the same name in another module.
    Moved,
    /// A new function does as much work as it did.
    Renamed,
    /// Another function grew by as much work as it did.
    Inlined,
}

/// Takes each function's instructions before and after. A doubtful match is no move.
pub fn find_moves(before: &BTreeMap<&str, i64>, after: &BTreeMap<&str, i64>) -> Vec<Move> {
    let least = LEAST_SHARE * before.values().sum::<i64>() as f64;
    let own_name = |name: &str| name.rsplit("::").next().unwrap_or(name).to_owned();
    let mut moves: Vec<Move> = Vec::new();
    for (&from, &count) in
        before.iter().filter(|(name, count)| !after.contains_key(*name) && **count > 0)
    {
        let fits = |kind, name: &str, now: i64| {
            let gain = now - before.get(name).unwrap_or(&0);
            let is_within = |share| {
                count as f64 >= least && (gain - count).abs() as f64 <= share * count as f64
            };
            match (kind, before.contains_key(name)) {
                (MoveKind::Moved, false) => {
                    own_name(name) == own_name(from) && !from.ends_with('}')
                }
                (MoveKind::Renamed, false) => is_within(RENAMED_WITHIN),
                (MoveKind::Inlined, true) => is_within(INLINED_WITHIN),
                _ => false,
            }
        };
        let found =
            [MoveKind::Moved, MoveKind::Renamed, MoveKind::Inlined].into_iter().find_map(|kind| {
                let is_free = |name: &str| moves.iter().all(|known| known.to != name);
                let mut candidates =
                    after.iter().filter(|(name, now)| fits(kind, name, **now) && is_free(name));
                let (to, _) = candidates.next().filter(|_| candidates.next().is_none())?;
                Some(Move { kind, from: from.to_owned(), to: to.to_string() })
            });
        moves.extend(found);
    }
    moves
}

impl std::fmt::Display for Move {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let how = match self.kind {
            MoveKind::Moved => "was moved to",
            MoveKind::Renamed => "was renamed to, or replaced by,",
            MoveKind::Inlined => "was inlined into",
        };
        write!(f, "{} {how} {}, and is compared as that.", self.from, self.to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_is_followed_to_its_new_name_and_work_that_is_gone_is_not() {
        let before = [
            ("a::parse", 500),
            ("a::old", 2000),
            ("a::helper", 943),
            ("a::run", 100),
            ("a::waste", 9000),
        ];
        let after = [("b::parse", 800), ("a::new", 2010), ("a::run", 1000)];
        let moves = find_moves(&before.into(), &after.into());
        let found: Vec<_> =
            moves.iter().map(|found| (found.kind, &*found.from, &*found.to)).collect();
        use MoveKind::*;
        assert_eq!(
            found,
            [
                (Inlined, "a::helper", "a::run"),
                (Renamed, "a::old", "a::new"),
                (Moved, "a::parse", "b::parse")
            ]
        );
    }
}

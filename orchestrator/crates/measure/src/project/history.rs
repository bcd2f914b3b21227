//! The commits between two revisions.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::git::{Repository, ask};

#[derive(Clone)]
pub struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    pub subject: String,
}

impl Repository {
    /// Lists the commits from `first` to `last`, both included, each a parent of the next. It
    /// follows first parents wherever they lead to `first`.
    pub fn line_of_commits(&self, first: &str, last: &str) -> Result<Vec<Commit>> {
        let (start, end) = (self.resolve(first)?, self.resolve(last)?);
        ensure!(start != end, "{first} and {last} are the same commit; name an older one first");
        let mut between = self.log(&["--ancestry-path", &format!("{start}..{end}")])?;
        if between.is_empty() {
            let remedy = match self.common_ancestor(&start, &end) {
                Some(common) if common == end => "name the older one first".to_owned(),
                Some(common) => format!("start from {common:.7}, where the two parted"),
                None => self.shallow_remedy().unwrap_or("the two share no history").to_owned(),
            };
            bail!("{first} is no ancestor of {last}; {remedy}");
        }
        between.extend(self.log(&["--max-count=1", &start])?);
        let by_id = HashMap::<_, _>::from_iter(between.iter().map(|commit| (&commit.id, commit)));
        let parent = |commit: &&Commit| commit.parents.iter().find_map(|id| by_id.get(id).copied());
        let mut line =
            Vec::from_iter(std::iter::successors(by_id.get(&end).copied(), parent).cloned());
        line.reverse();
        Ok(line)
    }

    pub fn common_ancestor(&self, one: &str, other: &str) -> Option<String> {
        ask(&self.root, &["merge-base", one, other])
    }

    fn log(&self, revisions: &[&str]) -> Result<Vec<Commit>> {
        let command =
            [&["rev-list", "--no-commit-header", "--format=%H %P%x09%s"], revisions, &["--"]];
        let lines = ask(&self.root, &command.concat()).context("git cannot list the commits")?;
        let commit = |line: &str| {
            let (ids, subject) = line.split_once('\t').unwrap_or((line, ""));
            let mut ids = ids.split_whitespace().map(str::to_owned);
            Some(Commit { id: ids.next()?, parents: ids.collect(), subject: subject.to_owned() })
        };
        Ok(lines.lines().filter_map(commit).collect())
    }
}

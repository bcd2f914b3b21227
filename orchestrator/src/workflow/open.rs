//! Opens captures for reading, and pairs them up for a diff.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use crate::analysis::Pair;
use crate::formats;
use crate::profile::{Backend, Caveat, Profile};
use crate::project::captures::Capture;

pub struct Stored {
    pub profile: Profile,
    pub path: PathBuf,
}

impl Stored {
    fn backend(&self) -> Option<Backend> {
        self.profile.facts.as_ref().map(|facts| facts.backend)
    }
}

pub fn open(capture: &Capture, backend: Option<Backend>) -> Result<Vec<Stored>> {
    let read = |path: PathBuf| {
        let stored = Stored { profile: formats::read(&path)?, path };
        if let Some((found, wanted)) = stored.backend().zip(backend).filter(|(a, b)| a != b) {
            bail!(
                "{} is a {found} profile, not {wanted}; leave out --backend",
                stored.path.display()
            );
        }
        Ok(stored)
    };
    capture.existing(backend)?.into_iter().map(read).collect()
}

/// Pairs profiles by back end. Two files are a pair whatever they hold.
pub fn pair<'a>(
    captures: [&Capture; 2],
    before: &'a [Stored],
    after: &'a [Stored],
) -> Result<(Vec<Pair<'a>>, Option<Caveat>)> {
    let is_file = captures.map(|capture| matches!(capture, Capture::File(_)));
    let belong_together = |a: &Stored, b: &Stored| match (a.backend(), b.backend()) {
        (Some(a), Some(b)) => a == b || is_file == [true, true],
        _ => before.len() == 1 && after.len() == 1,
    };
    let mut pairs = Vec::new();
    for first in before {
        let seconds = after.iter().filter(|second| belong_together(first, second));
        pairs.extend(seconds.map(|second| Pair { before: &first.profile, after: &second.profile }));
    }
    let describe = |side: &[Stored]| {
        let names = side
            .iter()
            .map(|s| s.backend().map_or("an unknown back end".to_owned(), |b| b.to_string()));
        Vec::from_iter(names).join(" and ")
    };
    ensure!(
        !pairs.is_empty(),
        "{} has {} and {} has {}; record both on one back end, or name two files",
        captures[0],
        describe(before),
        captures[1],
        describe(after),
    );
    let is_unpaired = |stored: &&Stored| {
        !pairs
            .iter()
            .flat_map(|pair| [pair.before, pair.after])
            .any(|p| std::ptr::eq(p, &stored.profile))
    };
    let unpaired = before.iter().chain(after).find(is_unpaired).and_then(Stored::backend);
    let caveat = unpaired
        .filter(|_| is_file == [false, false])
        .map(|b| Caveat::OneSided { what: b.to_string() });
    Ok((pairs, caveat))
}

//! Opens captures for reading, and pairs them up for a diff.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::analysis::{Pair, select};
use crate::formats;
use crate::profile::{BackendName, Caveat, Profile, Selection};
use crate::project::captures::Capture;

pub struct Stored {
    pub profile: Profile,
    pub path: PathBuf,
}

impl Stored {
    pub fn backend(&self) -> Option<BackendName> {
        self.profile.facts.as_ref().map(|facts| facts.backend)
    }
}

/// How much of a capture is wanted.
#[derive(Default)]
pub struct Part {
    pub backend: Option<BackendName>,
    pub selection: Selection,
}

/// A back end that lacks the selected phase or thread is left out, unless all do.
pub fn open(capture: &Capture, Part { backend, selection }: &Part) -> Result<Vec<Stored>> {
    let (mut selected, mut first_error) = (Vec::new(), None);
    for mut stored in read(capture, *backend)? {
        match select(&mut stored.profile, selection) {
            Ok(()) => selected.push(stored),
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    match first_error.filter(|_| selected.is_empty()) {
        Some(error) => Err(error).with_context(|| format!("in {capture}")),
        None => Ok(selected),
    }
}

/// Opens the two sides of a diff, whose values then have the same number of decimals.
pub fn open_both(captures: [&Capture; 2], part: &Part) -> Result<[Vec<Stored>; 2]> {
    let [mut before, mut after] = [open(captures[0], part)?, open(captures[1], part)?];
    if let ([first], [second]) = (&mut before[..], &mut after[..]) {
        first.profile.add_decimals_of(&second.profile);
        second.profile.add_decimals_of(&first.profile);
    }
    Ok([before, after])
}

/// One capture's two back ends, or the native one of `first` and the wasm one of `second`.
pub fn open_backends(
    first: &Capture,
    second: Option<&Capture>,
    Part { backend, selection }: Part,
) -> Result<Vec<Stored>> {
    ensure!(backend.is_none(), "this compares both back ends; leave out --backend");
    if second.is_none() && matches!(first, Capture::File(_)) {
        bail!("{first} holds one back end; name the native file and then the wasm one");
    }
    let side = |capture: &Capture, backend| {
        let backend = matches!(capture, Capture::Named(_)).then_some(backend);
        open(capture, &Part { backend, selection: selection.clone() })
    };
    Ok(side(first, BackendName::NATIVE)?
        .into_iter()
        .chain(side(second.unwrap_or(first), BackendName::WASM)?)
        .collect())
}

/// Files that do not say which they are count in the order given.
pub fn native_and_wasm(stored: &[Stored]) -> Result<[&Profile; 2]> {
    let [first, second] = stored else {
        bail!("this needs both back ends; record with `twinprof record both`")
    };
    match (first.backend(), second.backend()) {
        (Some(one), Some(other)) if one == other => {
            bail!("both profiles are {one}; to compare them, use `twinprof diff`")
        }
        (Some(BackendName::WASM), _) | (_, Some(BackendName::NATIVE)) => {
            Ok([&second.profile, &first.profile])
        }
        _ => Ok([&first.profile, &second.profile]),
    }
}

fn read(capture: &Capture, backend: Option<BackendName>) -> Result<Vec<Stored>> {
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

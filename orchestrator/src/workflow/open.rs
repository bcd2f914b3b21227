//! Opens captures for reading, and pairs them up for a diff.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use twinprof_analysis::analysis::{Pair, one_sided, select};
use twinprof_formats::formats;
use twinprof_formats::symbols::Unstripped;
use twinprof_measure::project::captures::Capture;
use twinprof_model::profile::{BackendName, Caveat, Facts, Profile, Selection};

use super::choice::BackendChoice;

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
    pub backends: BackendChoice,
    pub selection: Selection,
}

/// Opens a capture. A back end that lacks the selected phase or thread is left out, unless all do.
pub fn open(capture: &Capture, Part { backends, selection }: &Part) -> Result<Vec<Stored>> {
    let (mut selected, mut first_error) = (Vec::new(), None);
    for mut stored in read(capture, *backends)? {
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

/// Reads a named capture's other back ends, to check those that were just `recorded` against.
pub fn siblings(capture: &Capture, recorded: &[Stored]) -> Vec<Stored> {
    let is_other = |name: &BackendName| {
        matches!(capture, Capture::Named(_)) && recorded.iter().all(|s| s.backend() != Some(*name))
    };
    let others = BackendChoice::All.names().into_iter().filter(is_other);
    others.flat_map(|name| read(capture, BackendChoice::One(name))).flatten().collect()
}

/// Opens the back ends of `first`, or, with `rest`, the native one of `first` and the others of
/// `rest`.
pub fn open_backends(first: &Capture, rest: &[Capture], part: Part) -> Result<Vec<Stored>> {
    ensure!(
        !matches!(part.backends, BackendChoice::One(_)),
        "this compares back ends; leave out --backend"
    );
    if rest.is_empty() && matches!(first, Capture::File(_)) {
        bail!("{first} holds one back end; name the native file and then the others");
    }
    if rest.is_empty() {
        return open(first, &part);
    }
    let is_named = |capture: &Capture| matches!(capture, Capture::Named(_));
    let native =
        if is_named(first) { BackendChoice::One(BackendName::NATIVE) } else { part.backends };
    let mut opened = open(first, &Part { backends: native, selection: part.selection.clone() })?;
    for capture in rest {
        let mut others = open(capture, &part)?;
        others.retain(|stored| !is_named(capture) || stored.backend() != Some(BackendName::NATIVE));
        ensure!(
            !others.is_empty(),
            "there is no wasm capture named {capture}; record it with `twinprof record wasm {capture}`"
        );
        opened.extend(others);
    }
    Ok(opened)
}

/// Orders the profiles with the native one first. Files with no known back end keep their order.
pub fn native_first(stored: &[Stored]) -> Result<Vec<&Profile>> {
    ensure!(stored.len() > 1, "this needs two back ends; record with `twinprof record all`");
    for (index, current) in stored.iter().enumerate() {
        let is_repeated = |name: &_| stored[..index].iter().any(|s| s.backend() == Some(*name));
        if let Some(name) = current.backend().filter(is_repeated) {
            bail!("both profiles are {name}; to compare them, use `twinprof diff`");
        }
    }
    let mut ordered = Vec::from_iter(stored);
    ordered.sort_by_key(|entry| match entry.backend() {
        Some(BackendName::NATIVE) => 0,
        None => 1,
        Some(_) => 2,
    });
    Ok(ordered.into_iter().map(|entry| &entry.profile).collect())
}

fn read(capture: &Capture, backends: BackendChoice) -> Result<Vec<Stored>> {
    let read = |path: PathBuf| {
        let stored = Stored { profile: formats::read(&path)?, path };
        if let (Some(found), BackendChoice::One(wanted)) = (stored.backend(), backends) {
            ensure!(
                found == wanted,
                "{} is a {found} profile, not {wanted}; leave out --backend",
                stored.path.display()
            );
        }
        Ok(stored)
    };
    capture.existing(&backends.names())?.into_iter().map(read).collect()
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
    let caveat = unpaired.filter(|_| is_file == [false, false]).map(one_sided);
    Ok((pairs, caveat))
}

/// Reads the build that a capture ran, for as long as its private copy is kept.
pub fn build_of(facts: &Facts) -> Option<Unstripped> {
    let path = Path::new(facts.artifact_path.as_ref()?);
    // A capture from elsewhere must not choose any file to be read.
    let digest = facts.build.artifact_digest.as_ref();
    let digest = digest.filter(|digest| digest.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    let is_in_store = path.parent()?.ends_with(Path::new("twinprof/artifacts").join(digest));
    crate::backends::named(facts.backend.0).ok().filter(|_| is_in_store)?.read(path).ok()
}

/// Reads the build that the samples' addresses are of, which is the module with debug info.
pub fn sampled_build_of(facts: &Facts) -> Option<Unstripped> {
    let mut build = build_of(facts)?;
    build.bytes = build.with_debug_info.take().unwrap_or(build.bytes);
    Some(build)
}

//! Who causes a function's or a bucket's cost, and what it spends that on.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result};
use twinprof_model::profile::{Caveat, Facts, Frame, Metric, Profile, Selection, names};

use super::backends::OWN_CODE;
use super::lookup::ends_in;
use super::scoped::{Below, Part, Role, ScopedProfile};
use super::{View, caveats};

pub struct Callers<'a> {
    pub facts: Option<&'a Facts>,
    pub selection: &'a Selection,
    pub metric: &'a Metric,
    pub namespace: Vec<String>,
    pub name: String,
    pub is_bucket: bool,
    is_in_library: bool,
    pub total: i64,
    /// The value of all samples that the target is in. The callers add up to it, as do the callees.
    pub value: i64,
    /// The nearest library functions above the target, by line.
    pub callers: Links,
    pub callees: Links,
    pub caveats: Vec<Caveat>,
}

pub struct Links {
    /// The links with their values, largest first.
    pub shown: Vec<(Link, i64)>,
    /// How many links `--top` left out, and their value.
    pub left_out: (usize, i64),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    /// The linked function. `None` stands for a stack without a library caller, or the function's
    /// own code.
    pub function: Option<String>,
    pub place: Option<(String, u32)>,
    /// For a caller, what it called on the way, or how its stack was cut. For a callee, its bucket.
    pub note: Option<String>,
}

#[derive(Clone, Copy)]
enum Target {
    Function(usize),
    Bucket(usize),
}

/// A stack's frames with their roles, leaf first.
type Frames = [(Frame, Role)];

/// Finds the callers in each profile. Runtime functions have other names on each back end, but a
/// function of the library must be the same one in all.
pub fn callers_in_each<'a>(
    profiles: &[&'a Profile],
    part_of_name: &str,
    view: &View,
) -> Vec<Result<Callers<'a>>> {
    let found = Vec::from_iter(profiles.iter().map(|profile| callers(profile, part_of_name, view)));
    let in_library =
        found.iter().flatten().filter(|callers| callers.is_in_library).map(|callers| &callers.name);
    let Some(meant) = in_library.max_by_key(|name| ends_in(name, part_of_name)).cloned() else {
        return found;
    };
    let the_same = |(found, profile): (Result<Callers<'a>>, &&'a Profile)| {
        let is_meant = |found: &Callers| found.name == meant;
        let again = || callers(profile, &meant, view).ok().filter(is_meant);
        found
            .ok()
            .filter(is_meant)
            .or_else(again)
            .with_context(|| format!("no sample shows {meant}"))
    };
    found.into_iter().zip(profiles).map(the_same).collect()
}

fn callers<'a>(profile: &'a Profile, part_of_name: &str, view: &View) -> Result<Callers<'a>> {
    let (metric, scoped) = (view.metric_in(profile)?, ScopedProfile::new(profile, view));
    let attribution = scoped.attribute(metric);
    let is_used = |bucket: &usize| {
        attribution.rows.iter().any(|row| row.rest.keys().any(|(used, _)| used == bucket))
    };
    let target =
        match attribution.bucket_names.iter().position(|name| name == part_of_name).filter(is_used)
        {
            Some(bucket) => Target::Bucket(bucket),
            None => Target::Function(scoped.find(part_of_name, metric)?),
        };

    let (mut above, mut below, mut frames) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for (stack, value) in profile.weighted_stacks(metric) {
        frames.clear();
        frames.extend(scoped.frames(stack));
        let Some(depth) = position(target, &frames) else { continue };
        *above.entry(caller(target, &frames[depth..], &scoped)).or_default() += value;
        *below.entry(callee(target, &frames[..=depth], &scoped)).or_default() += value;
    }
    Ok(Callers {
        facts: profile.facts.as_ref(),
        selection: &profile.selection,
        metric,
        namespace: scoped.namespace.modules.clone(),
        name: match target {
            Target::Function(row) => scoped.name(row),
            Target::Bucket(bucket) => scoped.bucket_name(bucket),
        }
        .to_owned(),
        is_bucket: matches!(target, Target::Bucket(_)),
        is_in_library: matches!(target, Target::Function(row) if scoped.listed_names().any(|name| name == scoped.name(row))),
        total: attribution.total.value,
        value: above.values().sum(),
        callers: Links::top(above, view),
        callees: Links::top(below, view),
        caveats: caveats::of_metric(&scoped, metric),
    })
}

/// A function's innermost frame, or the frame that decides the bucket of a charged sample.
fn position(target: Target, frames: &Frames) -> Option<usize> {
    match target {
        Target::Function(row) => frames.iter().position(|(_, role)| role.row == row),
        Target::Bucket(bucket) => {
            let below = &frames[..frames.iter().position(|(_, role)| role.part == Part::Listed)?];
            let deciding = below.iter().rposition(|(_, role)| role.part == Part::Bucket(bucket));
            deciding.or(below.len().checked_sub(1)).filter(|_| Below::of(below).bucket() == bucket)
        }
    }
}

/// Finds the nearest library caller of the target, at which `frames` start.
fn caller(target: Target, frames: &Frames, scoped: &ScopedProfile) -> Link {
    let is_itself = |role: &Role| matches!(target, Target::Function(row) if role.row == row);
    let Some(depth) =
        frames.iter().position(|(_, role)| role.part == Part::Listed && !is_itself(role))
    else {
        let root = frames.last().map(|(_, role)| scoped.name(role.row));
        let cut = root.filter(|root| [names::TRUNCATED, names::PRUNED].contains(root));
        return Link { function: None, place: None, note: cut.map(str::to_owned) };
    };
    let (frame, role) = frames[depth];
    let (_, called) =
        frames[1..depth].iter().rfind(|(_, role)| !role.is_trivial).unwrap_or(&frames[0]);
    let file = &scoped.profile.function(frame.function).file;
    Link {
        function: Some(scoped.name(role.row).to_owned()),
        place: (frame.line > 0 && !file.is_empty()).then(|| (file.clone(), frame.line)),
        note: (!is_itself(called)).then(|| scoped.name(called.row).to_owned()),
    }
}

/// Finds the callee of the target, at which `frames` end. A library function's callee is the next
/// library function, if there is one, and not the std code between them.
fn callee(target: Target, frames: &Frames, scoped: &ScopedProfile) -> Link {
    let named = |row, note: Option<&str>| Link {
        function: Some(scoped.name(row).to_owned()),
        place: None,
        note: note.map(str::to_owned),
    };
    let (below, (_, role)) = (&frames[..frames.len() - 1], frames[frames.len() - 1]);
    let listed =
        below.iter().rfind(|(_, callee)| callee.part == Part::Listed && role.part == Part::Listed);
    match (target, listed, below.iter().rfind(|(_, callee)| !callee.is_trivial)) {
        (Target::Bucket(_), ..) => named(role.row, None),
        (_, Some((_, callee)), _) => named(callee.row, None),
        (_, _, Some((_, callee))) => {
            let is_charged_here = role.part == Part::Listed && !scoped.namespace.modules.is_empty();
            named(
                callee.row,
                is_charged_here.then(|| scoped.bucket_name(Below::of(below).bucket())),
            )
        }
        (_, _, None) => Link { function: None, place: None, note: Some(OWN_CODE.to_owned()) },
    }
}

impl Links {
    fn top(links: BTreeMap<Link, i64>, view: &View) -> Self {
        let mut shown = Vec::from_iter(links);
        shown.sort_by_key(|(_, value)| Reverse(*value));
        let rest = view.cut_to_top(&mut shown);
        Self { shown, left_out: (rest.len(), rest.iter().map(|(_, value)| value).sum()) }
    }
}

#[cfg(test)]
mod tests {
    use twinprof_model::profile::ProfileBuilder;

    use super::*;

    fn links(name: &str) -> [Vec<(String, i64)>; 2] {
        let mut builder = ProfileBuilder::default();
        for (stack, cpu) in [
            ("main ; mylib::parse", 1),
            ("main ; mylib::parse ; mylib::parse > alloc::vec::Vec::push ; realloc ; memcpy", 20),
            ("main ; mylib::parse > core::iter::fold > mylib::token ; realloc", 300),
            ("main ; realloc", 4000),
        ] {
            builder.test_sample(stack, None, &[(Metric::CPU, cpu)]);
        }
        let profile = builder.finish(&Metric::CPU, Some(Facts::for_tests(&[1])));
        let found = callers(&profile, name, &View::default()).unwrap();
        let text =
            |link: Link| Vec::from_iter(link.function.into_iter().chain(link.note)).join(" / ");
        [found.callers, found.callees]
            .map(|links| links.shown.into_iter().map(|(link, value)| (text(link), value)).collect())
    }

    #[track_caller]
    fn assert_links(name: &str, expected: [&[(&str, i64)]; 2]) {
        assert_eq!(
            links(name),
            expected.map(|links| Vec::from_iter(
                links.iter().map(|(text, value)| (text.to_string(), *value))
            ))
        );
    }

    #[test]
    fn a_runtime_frame_is_blamed_on_the_nearest_library_function() {
        assert_links(
            "realloc",
            [
                &[("", 4000), ("mylib::token", 300), ("mylib::parse / alloc::vec::Vec::push", 20)],
                &[(OWN_CODE, 4300), ("memcpy", 20)],
            ],
        );
        assert_links(
            "allocation",
            [
                &[("mylib::token / realloc", 300), ("mylib::parse / alloc::vec::Vec::push", 20)],
                &[("realloc", 320)],
            ],
        );
    }

    #[test]
    fn a_recursive_function_counts_once_and_sees_through_std_to_its_callees() {
        assert_links(
            "parse",
            [
                &[("", 321)],
                &[("mylib::token", 300), ("alloc::vec::Vec::push / allocation", 20), (OWN_CODE, 1)],
            ],
        );
    }
}

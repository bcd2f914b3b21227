//! Keeps apart functions that share a name: JavaScript's, C's static ones, and those of two
//! versions of a crate.

use std::collections::{BTreeSet, HashMap};

use twinprof_model::profile::{Function, Profile};

const JAVASCRIPT: [&str; 6] = ["js", "mjs", "cjs", "jsx", "ts", "tsx"];
const C: [&str; 4] = ["c", "cc", "cpp", "cxx"];

/// For each name that several functions have, how much of their places tells them apart.
pub struct Namesakes<'a>(HashMap<&'a str, Detail>);

#[derive(Clone, Copy, Default)]
struct Detail {
    last_parts: usize,
    with_line: bool,
}

impl<'a> Namesakes<'a> {
    /// Profiles that are compared must name a function alike, though their folders may differ.
    pub fn among(profiles: &[&'a Profile]) -> Self {
        let mut details = HashMap::<_, Detail>::new();
        for profile in profiles {
            let mut places = HashMap::<&str, BTreeSet<_>>::new();
            for function in profile.functions() {
                if let Some(place) = place(function) {
                    places.entry(&function.name).or_default().insert(place);
                }
            }
            for (name, places) in places.into_iter().filter(|(_, places)| places.len() > 1) {
                let paths: BTreeSet<&str> = places.iter().map(|(path, _)| *path).collect();
                let detail = details.entry(name).or_default();
                detail.last_parts = detail.last_parts.max(parts_that_differ(&paths));
                detail.with_line |= paths.len() < places.len();
            }
        }
        Self(details)
    }

    pub fn told_apart(&self, shown: String, function: &Function) -> String {
        let Some((detail, (path, line))) = self.0.get(&*function.name).zip(place(function)) else {
            return shown;
        };
        let line = if detail.with_line { format!(":{line}") } else { String::new() };
        format!("{shown} ({}{line})", ending(path, detail.last_parts))
    }
}

/// Returns `None` for a function whose name is unique by the rules of its language.
fn place(function: &Function) -> Option<(&str, u32)> {
    let (file, extension) = (&*function.file, function.file.rsplit('.').next()?);
    if function.name.starts_with(['(', '[']) && !function.name.starts_with("[js ") {
        None
    } else if JAVASCRIPT.contains(&extension) {
        Some((file, function.start_line))
    } else if C.contains(&extension) {
        Some((file, 0))
    } else {
        // In cargo's registry, a crate's folder has its version in its name.
        Some((file.split_once("/registry/src/")?.1.split('/').nth(1)?, 0))
    }
}

/// Returns how many of their last parts tell these paths apart.
pub fn parts_that_differ(paths: &BTreeSet<&str>) -> usize {
    let endings =
        |parts: usize| paths.iter().map(|path| ending(path, parts)).collect::<BTreeSet<_>>();
    (1..).find(|parts| endings(*parts).len() == paths.len()).unwrap_or(1)
}

pub fn ending(path: &str, parts: usize) -> &str {
    path.rmatch_indices('/').nth(parts - 1).map_or(path, |(slash, _)| &path[slash + 1..])
}

#[cfg(test)]
mod tests {
    use twinprof_model::profile::{Metric, ProfileBuilder};

    use crate::analysis::View;
    use crate::analysis::scoped::ScopedProfile;

    #[test]
    fn functions_of_one_name_stay_two_and_keep_their_names_in_another_folder() {
        let profiles =
            [&["/old/a/index.js", "/old/b/index.js"][..], &["/new/b/index.js"]].map(|files| {
                let mut builder = ProfileBuilder::default();
                for file in files {
                    builder.test_sample(
                        &format!("main@/main.js ; parse@{file}"),
                        None,
                        &[(Metric::CPU, 1)],
                    );
                }
                builder.finish(&Metric::CPU, None)
            });
        let [before, after] = ScopedProfile::pair(profiles.each_ref(), &View::default());
        assert_eq!(
            Vec::from_iter(&before.names),
            ["parse (a/index.js)", "main", "parse (b/index.js)"]
        );
        assert_eq!(Vec::from_iter(&after.names), ["parse (b/index.js)", "main"]);
    }
}

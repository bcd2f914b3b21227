//! Shortens function names for a table.

use std::collections::{HashMap, HashSet};

use twinprof_model::profile::names::{
    ALIAS_SEPARATOR, crate_of, last_two_parts, without_paths_in_brackets,
};

/// Drops the library's crate, and the paths inside `<… as …>`, where the result stays unambiguous.
pub fn shorten<'a>(
    names: impl Iterator<Item = &'a str> + Clone,
    namespace: &[String],
) -> Vec<String> {
    where_unambiguous(names, |name| shortened(name, namespace))
}

/// Each name's short form, or the name itself if another has the same short form.
fn where_unambiguous<'a>(
    names: impl Iterator<Item = &'a str> + Clone,
    shortened: impl Fn(&str) -> String,
) -> Vec<String> {
    let short: Vec<String> = names.clone().map(shortened).collect();
    let mut meanings: HashMap<&str, HashSet<&str>> = HashMap::new();
    for (short, full) in short.iter().zip(names.clone()) {
        meanings.entry(short).or_default().insert(full);
    }
    let choose = |(short, full): (&String, &str)| {
        if meanings[&**short].len() == 1 { short.clone() } else { full.to_owned() }
    };
    short.iter().zip(names).map(choose).collect()
}

fn shortened(name: &str, namespace: &[String]) -> String {
    if namespace.is_empty() {
        return name.to_owned();
    }
    if name.contains(ALIAS_SEPARATOR) {
        let aliases = name.split(ALIAS_SEPARATOR).map(|alias| shortened(alias, namespace));
        return Vec::from_iter(aliases).join(ALIAS_SEPARATOR);
    }
    if let Some(short) = without_paths_in_brackets(name) {
        return short;
    }
    let is_library = |first: &&str| namespace.iter().any(|m| crate_of(m).unwrap_or(m) == *first);
    crate_of(name).filter(is_library).map_or(name, |first| &name[first.len() + 2..]).to_owned()
}

/// Shortens a callee's name to a form such as `Vec::push`, `__multi3` or `host memory.copy`.
pub fn helper_name(name: &str) -> String {
    match name.rsplit("::").next() {
        Some(intrinsic) if intrinsic.starts_with("__") => intrinsic.to_owned(),
        _ if name.starts_with('[') => name.trim_matches(['[', ']']).to_owned(),
        _ => last_two_parts(name),
    }
}

pub fn file_and_line(file: &str, line: u32) -> String {
    format!("{}:{line}", file.rsplit('/').next().unwrap_or(file))
}

/// Shortens each path to start at its crate's folder, where that keeps it distinct.
pub fn shorten_paths(paths: &[&str]) -> Vec<String> {
    where_unambiguous(paths.iter().copied(), |path| {
        let folder = path.rsplit_once("/src/").and_then(|(folder, _)| folder.rfind('/'));
        path[folder.map_or(0, |slash| slash + 1)..].to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_start_at_their_crate_while_they_stay_apart() {
        let paths = ["/r/src/i/ryu-1.0/src/a/b.rs", "/a/m/src/x.rs", "/b/m/src/x.rs", "/c/y.rs"];
        assert_eq!(shorten_paths(&paths), ["ryu-1.0/src/a/b.rs", paths[1], paths[2], paths[3]]);
    }

    #[test]
    fn names_are_shortened_only_while_they_stay_apart() {
        let names = [
            "m::tree::Tree::new",
            "<m::parse::Parser as core::iter::Iterator>::next",
            "<m::a::X as m::T>::f",
            "<m::b::X as m::T>::f",
        ];
        assert_eq!(
            shorten(names.into_iter(), &["m".to_owned()]),
            ["tree::Tree::new", "<Parser as Iterator>::next", names[2], names[3]]
        );
    }
}

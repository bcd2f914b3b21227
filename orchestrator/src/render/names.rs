//! Shortens function names for a table.

use std::collections::HashMap;

use crate::profile::names::{ALIAS_SEPARATOR, crate_of};

/// Drops the library's crate, and the paths inside `<… as …>`, where the result stays unambiguous.
pub fn shorten<'a>(
    names: impl Iterator<Item = &'a str> + Clone,
    namespace: &[String],
) -> Vec<String> {
    let short: Vec<String> = names.clone().map(|name| shortened(name, namespace)).collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    short.iter().for_each(|name| *uses.entry(name).or_default() += 1);
    let choose = |(short, full): (&String, &str)| {
        if uses[&**short] == 1 { short.clone() } else { full.to_owned() }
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
    if let Some((qualified, method)) =
        name.strip_prefix('<').and_then(|rest| rest.rsplit_once(">::"))
    {
        return format!("<{}>::{method}", without_paths(qualified));
    }
    let is_library = |first: &&str| namespace.iter().any(|m| crate_of(m).unwrap_or(m) == *first);
    crate_of(name).filter(is_library).map_or(name, |first| &name[first.len() + 2..]).to_owned()
}

/// `Vec::push` for `alloc::vec::Vec::push`, and `Iter::next` for `<slice::Iter as Iterator>::next`.
pub fn last_two_parts(name: &str) -> String {
    if let Some((qualified, method)) =
        name.strip_prefix('<').and_then(|rest| rest.rsplit_once(">::"))
    {
        return format!(
            "{}::{method}",
            without_paths(qualified.split(" as ").next().unwrap_or_default())
        );
    }
    let start = name.rmatch_indices("::").nth(1).map_or(0, |(at, _)| at + 2);
    name[start..].to_owned()
}

fn without_paths(text: &str) -> String {
    let mut kept = String::new();
    for (index, part) in text.split("::").enumerate() {
        let before_word = kept.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
        match index {
            0 => {}
            _ if before_word < kept.len() => kept.truncate(before_word),
            _ => kept += "::",
        }
        kept += part;
    }
    kept
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "-_./:=+".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', "'\\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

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

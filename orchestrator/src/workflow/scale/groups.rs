//! Finds the cases of a suite that differ only in their size.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use regex_lite::{Captures, Regex};
use twinprof_analysis::analysis::MIN_SIZES;
use twinprof_model::system::text::shell_word;

use crate::workflow::prepare::Pattern;

const SHOWN_GROUPS: usize = 20;
/// A number as people write it: `1_000`, `1,000`, `1.5`, `1e6` or `2^10`, and then perhaps a unit.
const SIZE: &str = r"(?i)(\d+(?:[_,]\d{3}\b|_\d{3})*(?:\.\d+)?(?:e\d+)?)(?:\^(\d+))?(?:[ _]?([kmg]?)(i?)(b|bytes?)?(?:\b|(_)))?";

pub struct Group<'a> {
    /// The cases' name, with `*` for the size.
    pub name: String,
    pub members: BTreeMap<u64, &'a str>,
    /// The cases that have the group's name and give it no size of their own, each with the reason.
    pub left_out: Vec<(&'a str, String)>,
}

/// `wanted` is a group's name, or what `--case` takes elsewhere. Where names have no sizes,
/// `throughput` is asked what one iteration of each case processes.
pub fn choose<'a>(
    all: &[&'a str],
    wanted: Option<&str>,
    throughput: impl Fn(&str) -> Option<u64>,
) -> Result<Group<'a>> {
    let named =
        |groups: Vec<Group<'a>>| groups.into_iter().find(|group| Some(&*group.name) == wanted);
    let like_wanted = |name: &&str| wanted.is_some_and(|pattern| fits(pattern, name));
    let fitting: Vec<&str> = all.iter().copied().filter(like_wanted).collect();
    let found =
        named(by_name(&fitting, true)).or_else(|| named(by_throughput(&fitting, &throughput)));
    if let Some(group) = found {
        return Ok(group.with_strays(all));
    }
    let matching = Pattern::new(wanted, None).choose(all.to_vec(), |name| name)?;
    // A number that ends a word, as in u32 or sha256, is a size only if nothing else is.
    let mut groups = by_name(&matching, false);
    if groups.is_empty() {
        groups = by_throughput(&matching, &throughput);
    }
    if groups.is_empty() {
        groups = by_name(&matching, true);
    }
    if groups.iter().any(|group| group.members.len() >= MIN_SIZES) {
        groups.retain(|group| group.members.len() >= MIN_SIZES);
    }
    if groups.len() > 1 {
        let flags = groups
            .iter()
            .take(SHOWN_GROUPS)
            .map(|group| format!("\n  --case {}", shell_word(&group.name)));
        bail!("{} groups have sizes; choose one:{}", groups.len(), flags.collect::<String>());
    }
    let Some(only) = groups.pop() else {
        bail!(
            "no cases here differ only in a size or a throughput, as sort/100 and sort/1000 do. `twinprof \
             benches --list` has their names; `twinprof init` adds a workload that can use `size`"
        )
    };
    Ok(only.with_strays(&matching))
}

/// Whether `name` is `pattern` with something other than a `/` in place of its `*`.
fn fits(pattern: &str, name: &str) -> bool {
    let inside = pattern
        .split_once('*')
        .and_then(|(start, end)| name.strip_prefix(start)?.strip_suffix(end));
    inside.is_some_and(|inside| !inside.contains('/'))
}

/// Replaces each `_` that parts two numbers, as in `mul_4_100`, by a sign that cannot group digits.
/// It groups them where the number is no word of a snake_case name, or is a power of two, or has a
/// group that starts with 0.
fn with_numbers_apart(name: &str) -> String {
    static DIGITS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\d+(?:_\d+)+").expect("it is valid"));
    let apart = |found: &Captures| {
        let (before, text) = (&name[..found.get(0).map_or(0, |whole| whole.start())], &found[0]);
        let parts: Vec<&str> = text.split('_').collect();
        let is_one_number = |first: &usize| {
            let (groups, is_word) = (&parts[first + 1..], *first > 0 || before.ends_with('_'));
            let is_in_word = *first == 0 && before.ends_with(char::is_alphabetic);
            groups.iter().all(|group| group.len() == 3)
                && (groups.first().is_none_or(|group| group.starts_with('0'))
                    || parts[*first..].concat().parse().is_ok_and(u64::is_power_of_two)
                    || !is_word && !is_in_word)
        };
        let first = (0..parts.len()).find(is_one_number).unwrap_or(0);
        parts[..first].iter().map(|part| format!("{part}-")).collect::<String>()
            + &parts[first..].join("_")
    };
    DIGITS.replace_all(name, apart).into_owned()
}

fn by_name<'a>(names: &[&'a str], within_words: bool) -> Vec<Group<'a>> {
    let expression = Regex::new(SIZE).expect("it is valid");
    let mut sized = Vec::new();
    for &name in names {
        for found in expression.captures_iter(&with_numbers_apart(name)) {
            let text = |index| found.get(index).map_or("", |part| part.as_str());
            let Some(whole) = found.get(0) else { continue };
            let has_unit = !text(3).is_empty() || !text(5).is_empty();
            let last = [5, 4, 3]
                .into_iter()
                .filter(|_| has_unit)
                .chain([2, 1])
                .find_map(|index| found.get(index).filter(|part| !part.is_empty()));
            let (before, after) =
                (&name[..whole.start()], &name[last.map_or(whole.end(), |part| part.end())..]);
            let number: f64 = text(1).replace(['_', ','], "").parse().unwrap_or(0.0);
            let power =
                ["k", "m", "g"].iter().position(|prefix| text(3).eq_ignore_ascii_case(prefix));
            let unit = if text(4).is_empty() { 1000_f64 } else { 1024.0 };
            let size = number.powi(text(2).parse().unwrap_or(1))
                * unit.powi(power.map_or(0, |power| power as i32 + 1));
            if within_words || !before.ends_with(char::is_alphabetic) {
                sized.push((format!("{before}*{after}"), size.round() as u64, name));
            }
        }
    }
    grouped(sized)
}

/// Groups the cases that differ in one part of their names, and in their throughput.
fn by_throughput<'a>(
    names: &[&'a str],
    throughput: impl Fn(&str) -> Option<u64>,
) -> Vec<Group<'a>> {
    let mut sized = Vec::new();
    for (&name, size) in names.iter().filter_map(|name| Some((name, throughput(name)?))) {
        let separator = if name.contains('/') { "/" } else { "_" };
        let parts: Vec<&str> = name.split(separator).collect();
        for place in 0..parts.len() {
            sized.push((
                [&parts[..place], &["*"], &parts[place + 1..]].concat().join(separator),
                size,
                name,
            ));
        }
    }
    grouped(sized)
}

fn grouped(sized: Vec<(String, u64, &str)>) -> Vec<Group<'_>> {
    let mut groups = IndexMap::new();
    for (name, size, case) in sized {
        let new = || Group { name: name.clone(), members: BTreeMap::new(), left_out: Vec::new() };
        let group = groups.entry(name.clone()).or_insert_with(new);
        match group.members.get(&size) {
            _ if size == 0 => group.left_out.push((case, "its size is 0".to_owned())),
            Some(first) => group.left_out.push((case, format!("{first} has the same size"))),
            None => _ = group.members.insert(size, case),
        }
    }
    groups.into_values().filter(|group| group.members.len() > 1).collect()
}

impl<'a> Group<'a> {
    /// Adds the cases that look like members, so that none is dropped in silence.
    fn with_strays(mut self, names: &[&'a str]) -> Self {
        for &name in names.iter().filter(|name| fits(&self.name, name)) {
            let mut known = self.members.values().chain(self.left_out.iter().map(|(case, _)| case));
            if !known.any(|case| *case == name) {
                self.left_out.push((name, "its size cannot be read".to_owned()));
            }
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(all: &[&str], wanted: Option<&str>) -> Result<(String, Vec<u64>), String> {
        let throughput = |name: &str| name.starts_with("parse").then_some(name.len() as u64);
        let group = choose(all, wanted, throughput).map_err(|error| error.to_string())?;
        Ok((group.name, group.members.into_keys().collect()))
    }

    #[test]
    fn a_group_is_chosen_by_its_name_or_a_pattern_and_sorted_by_size() {
        let all =
            ["sort/1_000", "sort/20", "sort/3", "find/1/u8", "find/2/u8", "find/4/u8", "once"];
        assert_eq!(sizes(&all, Some("sort")), Ok(("sort/*".to_owned(), vec![3, 20, 1000])));
        assert_eq!(sizes(&all, Some("find/*/u8")), Ok(("find/*/u8".to_owned(), vec![1, 2, 4])));
        assert!(sizes(&all, None).unwrap_err().ends_with("--case 'sort/*'\n  --case 'find/*/u8'"));
        assert!(sizes(&all, Some("once")).unwrap_err().starts_with("no cases here"));
    }

    #[test]
    fn sizes_are_read_as_people_write_them_or_else_from_the_throughput() {
        for (all, name, expected) in [
            (
                ["sort/n=128/Myers", "sort/n=1,024/Myers", "sort/n=2^12/Myers"],
                "sort/n=*/Myers",
                [128, 1024, 4096],
            ),
            (["sum/512 B", "sum/1.5 KiB", "sum/2MB"], "sum/*", [512, 1536, 2_000_000]),
            (
                ["crc32_16_bytes_simd", "crc32_1kb_simd", "crc32_1e6_simd"],
                "crc32_*_simd",
                [16, 1000, 1_000_000],
            ),
            (["10 keys", "10k keys", "1M keys"], "* keys", [10, 10_000, 1_000_000]),
            (["len10", "len100", "len1000"], "len*", [10, 100, 1000]),
            (["mul_4_100", "mul_4_200", "mul_4_1024"], "mul_4_*", [100, 200, 1024]),
            (["u32_100", "u32_1_000", "u32_65_536"], "u32_*", [100, 1000, 65_536]),
            (["a/2_500", "a/12_500", "a/125_000"], "a/*", [2500, 12_500, 125_000]),
            (["parse/tiny", "parse/small", "parse/medium"], "parse/*", [10, 11, 12]),
        ] {
            assert_eq!(sizes(&all, None), Ok((name.to_owned(), expected.into())));
        }
    }

    #[test]
    fn a_case_that_gives_its_group_no_size_is_named() {
        let all = ["a/0", "a/1k", "a/1000", "a/2000", "a/4000", "a/huge"];
        let group = choose(&all, None, |_| None).unwrap();
        assert_eq!(
            group.left_out.iter().map(|(case, _)| *case).collect::<Vec<_>>(),
            ["a/0", "a/1000", "a/huge"]
        );
    }
}

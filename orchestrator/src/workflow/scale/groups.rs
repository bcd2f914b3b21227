//! Finds the cases of a suite that differ only in a number, which is their size.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use twinprof_analysis::analysis::MIN_SIZES;
use twinprof_model::system::text::shell_word;

use crate::workflow::prepare::Pattern;

const SHOWN_GROUPS: usize = 20;

/// A group's name has `*` for the number. `wanted` is such a name, or what `--case` takes elsewhere.
pub fn choose<'a, T>(
    all: &'a [T],
    name: impl Fn(&T) -> &str,
    wanted: Option<&str>,
) -> Result<(String, BTreeMap<u64, &'a T>)> {
    let mut groups = group(all.iter(), &name);
    if let Some(named) = wanted.and_then(|wanted| groups.shift_remove_entry(wanted)) {
        return Ok(named);
    }
    let matching = Pattern::new(wanted, None).choose(all.iter().collect(), |it| name(it))?;
    groups = group(matching.into_iter(), &name);
    if groups.values().any(|members| members.len() >= MIN_SIZES) {
        groups.retain(|_, members| members.len() >= MIN_SIZES);
    }
    if groups.len() > 1 {
        let flags =
            groups.keys().take(SHOWN_GROUPS).map(|it| format!("\n  --case {}", shell_word(it)));
        bail!("{} groups have sizes; choose one:{}", groups.len(), String::from_iter(flags));
    }
    let Some(only) = groups.pop() else {
        bail!(
            "no cases here differ only in a number, as sort/100 and sort/1000 do. `twinprof benches \
             --list` has their names; `twinprof init` adds a workload that can use `size`"
        )
    };
    Ok(only)
}

fn group<'a, T>(
    cases: impl Iterator<Item = &'a T>,
    name: impl Fn(&T) -> &str,
) -> IndexMap<String, BTreeMap<u64, &'a T>> {
    let mut groups = IndexMap::<_, BTreeMap<_, _>>::new();
    for case in cases {
        if let Some((pattern, size)) = split(name(case)) {
            groups.entry(pattern).or_default().insert(size, case);
        }
    }
    groups.retain(|_, members| members.len() > 1);
    groups
}

/// At the last part that is a number above 0.
fn split(name: &str) -> Option<(String, u64)> {
    let mut parts = Vec::from_iter(name.split('/'));
    let number = |part: &str| part.replace(['_', ','], "").parse().ok().filter(|size| *size > 0);
    let (place, size) = (0..parts.len()).rev().find_map(|it| Some((it, number(parts[it])?)))?;
    parts[place] = "*";
    Some((parts.join("/"), size))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_chosen_by_its_name_or_a_pattern_and_sorted_by_size() {
        let all =
            ["sort/1_000", "sort/20", "sort/3", "find/1/u8", "find/2/u8", "find/4/u8", "once"];
        let chosen = |wanted| {
            let (name, members) = choose(&all, |it| it, wanted).map_err(|it| it.to_string())?;
            Ok::<_, String>((name, Vec::from_iter(members.into_keys())))
        };
        assert_eq!(chosen(Some("sort")), Ok(("sort/*".to_owned(), vec![3, 20, 1000])));
        assert_eq!(chosen(Some("find/*/u8")), Ok(("find/*/u8".to_owned(), vec![1, 2, 4])));
        assert!(chosen(None).unwrap_err().ends_with("--case 'sort/*'\n  --case 'find/*/u8'"));
        assert!(chosen(Some("once")).unwrap_err().starts_with("no cases here"));
    }
}

//! Finds the function that the user means by part of its name.

use anyhow::{Result, bail};
use twinprof_model::profile::names::{last_two_parts, without_paths_in_brackets};
use twinprof_model::system::closest;

const LISTED: usize = 12;

#[derive(Debug)]
pub struct Ambiguous(String);

impl std::fmt::Display for Ambiguous {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Ambiguous {}

/// Whether `part` is the whole of the last part of `name`, or of its last few.
pub fn ends_in(name: &str, part: &str) -> bool {
    name.strip_suffix(part).is_some_and(|path| path.ends_with("::"))
}

/// Finds the name that `part` means. A whole name wins over a whole last part, which wins over any
/// other part. `names` should come most important first.
pub fn find_function<'a>(part: &str, names: impl Iterator<Item = &'a str>) -> Result<&'a str> {
    let names: Vec<&str> = names.collect();
    let lower = part.to_lowercase();
    let ways: [&dyn Fn(&str) -> bool; 5] = [
        &|name| name == part,
        &|name| ends_in(name, part),
        &|name| name.contains(part),
        // This matches names as a summary shortens them: `<Parser as Iterator>::next`.
        &|name| {
            without_paths_in_brackets(name)
                .is_some_and(|short| short.contains(part) || last_two_parts(name) == part)
        },
        &|name| name.to_lowercase().contains(&lower),
    ];
    let matches =
        ways.iter().map(|way| Vec::from_iter(names.iter().copied().filter(|name| way(name))));
    match matches.into_iter().find(|found| !found.is_empty()).as_deref() {
        Some([only]) => Ok(only),
        Some(several) => {
            let listed =
                String::from_iter(several.iter().take(LISTED).map(|name| format!("\n  {name}")));
            let more = several
                .len()
                .checked_sub(LISTED + 1)
                .map_or(String::new(), |n| format!("\n  and {} more", n + 1));
            let message = format!(
                "{} functions match {part:?}; give more of the name:{listed}{more}",
                several.len()
            );
            Err(Ambiguous(message).into())
        }
        None => {
            let last_parts = names.iter().filter_map(|name| name.rsplit("::").next());
            let hint = closest(part, last_parts)
                .map_or(String::new(), |name| format!(" (did you mean {name}?)"));
            bail!("no function matches {part:?}{hint}; `twinprof summary --all --top 0` lists them")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_kind_of_match_wins_and_a_tie_lists_the_candidates() {
        let names = [
            "m::parse",
            "m::parse_line",
            "m::a::new",
            "m::b::new",
            "<m::Parser as core::Iterator>::next",
        ];
        let find = |part| find_function(part, names.into_iter()).map_err(|error| error.to_string());
        assert_eq!(
            ["parse", "_line", "a::new", "<Parser as Iterator>::next", "Parser::next"]
                .map(|p| find(p).unwrap()),
            [names[0], names[1], names[2], names[4], names[4]]
        );
        assert!(find("new").unwrap_err().ends_with("\n  m::a::new\n  m::b::new"));
        assert!(find("prase").unwrap_err().contains("did you mean parse?"));
    }
}

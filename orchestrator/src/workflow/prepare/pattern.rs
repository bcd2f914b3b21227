//! Chooses cases by their names.

use anyhow::{Result, anyhow};

const NEAREST: usize = 5;

#[derive(Clone, Copy)]
pub enum Pattern<'a> {
    All,
    /// Part of a name, or else a regular expression, as a harness's own filter is.
    Filter(&'a str),
    /// A whole name, or else its last parts, or else a filter.
    Case(&'a str),
}

impl<'a> Pattern<'a> {
    /// From the filter of `benches` or `--benches`, and from `--case`.
    pub fn new(filter: Option<&'a str>, case: Option<&'a str>) -> Self {
        let filter = filter.filter(|text| !text.is_empty()).map(Self::Filter);
        filter.or(case.map(Self::Case)).unwrap_or(Self::All)
    }

    /// Fails, with the nearest names, if nothing matches.
    pub fn choose<T>(self, mut all: Vec<T>, name: impl Fn(&T) -> &str) -> Result<Vec<T>> {
        let (Self::Filter(text) | Self::Case(text)) = self else { return Ok(all) };
        let expression = regex_lite::Regex::new(text).ok();
        let ending = format!("/{text}");
        let tests: [&dyn Fn(&str) -> bool; 4] = [
            &|name| name == text,
            &|name| name.ends_with(&ending),
            &|name| name.contains(text),
            &|name| expression.as_ref().is_some_and(|expression| expression.is_match(name)),
        ];
        for matches in &tests[if let Self::Case(_) = self { 0 } else { 2 }..] {
            if all.iter().any(|each| matches(name(each))) {
                all.retain(|each| matches(name(each)));
                return Ok(all);
            }
        }
        Err(no_match(text, all.iter().map(name).collect()))
    }
}

fn no_match(text: &str, mut names: Vec<&str>) -> anyhow::Error {
    let likeness = |name: &str| {
        let endings = name.match_indices('/').map(|(at, _)| &name[at + 1..]);
        let parts = [name].into_iter().chain(endings).chain(name.split('/'));
        parts.map(|part| strsim::jaro_winkler(text, part)).fold(0.0, f64::max)
    };
    names.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
    let nearest = String::from_iter(names.iter().take(NEAREST).map(|name| format!("\n  {name}")));
    anyhow!("no case matches {text}; `twinprof benches --list` has them all. The nearest:{nearest}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 4] = ["s/fib/10", "s/fib/100", "s/sum/Vec<[u8; 4]>", "s/sort/10"];

    fn chosen(pattern: Pattern) -> Result<Vec<&'static str>> {
        pattern.choose(NAMES.into(), |name| name)
    }

    #[test]
    fn a_case_is_the_closest_fit_and_a_filter_is_all_that_fit() {
        assert_eq!(chosen(Pattern::Case("fib/10")).unwrap(), NAMES[..1]);
        assert_eq!(chosen(Pattern::Filter("fib/10")).unwrap(), NAMES[..2]);
        assert_eq!(chosen(Pattern::Filter("[u8; 4]")).unwrap(), NAMES[2..3]);
        assert_eq!(chosen(Pattern::Filter("^s/s(um|ort)")).unwrap(), NAMES[2..]);
    }

    #[test]
    fn no_match_lists_the_nearest_first() {
        let message = chosen(Pattern::Case("srot(")).unwrap_err().to_string();
        assert!(message.contains("The nearest:\n  s/sort/10\n"), "{message}");
    }
}

//! The values that name back ends and samplers, which come from the list of back ends.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use twinprof_model::profile::{BackendName, Sampler};

use crate::backends::{self, ALL};
use crate::workflow::choice::BackendChoice;

const AUTO: &str = "auto";

/// A back end, `both`, `all` or `browsers`.
pub fn choice() -> impl TypedValueParser<Value = BackendChoice> {
    one_or(&[BackendChoice::Both, BackendChoice::All, BackendChoice::Browsers])
}

pub fn one_or_browsers() -> impl TypedValueParser<Value = BackendChoice> {
    one_or(&[BackendChoice::Browsers])
}

fn one_or(groups: &[BackendChoice]) -> impl TypedValueParser<Value = BackendChoice> + use<> {
    let choices =
        backends::names().into_iter().map(BackendChoice::One).chain(groups.iter().copied());
    let by_word: indexmap::IndexMap<_, _> = choices.map(|choice| (choice.word(), choice)).collect();
    PossibleValuesParser::new(by_word.keys()).map(move |word| by_word[&*word])
}

pub fn one() -> impl TypedValueParser<Value = BackendName> {
    let names = backends::names().into_iter().map(|name| name.0);
    PossibleValuesParser::new(names).try_map(|text| backends::named(&text).map(|each| each.name()))
}

/// `None` leaves the choice to each back end.
#[derive(Clone, Copy)]
pub struct SamplerFlag(pub Option<Sampler>);

pub fn sampler() -> impl TypedValueParser<Value = SamplerFlag> {
    let all = ALL.iter().flat_map(|backend| backend.capabilities().samplers).copied();
    let all = indexmap::IndexMap::<_, _>::from_iter(all.map(|each| (each.to_string(), each)));
    // clap keeps its values for the life of the process.
    let names = all.keys().map(|name| &*name.clone().leak());
    PossibleValuesParser::new([AUTO].into_iter().chain(names))
        .map(move |text| SamplerFlag(all.get(&text).copied()))
}

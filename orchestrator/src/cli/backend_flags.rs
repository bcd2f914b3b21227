//! The values that name back ends and samplers, which come from the list of back ends.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use twinprof_model::profile::{BackendName, Sampler};

use crate::backends::{self, ALL};
use crate::workflow::choice::BackendChoice;

const AUTO: &str = "auto";

/// A back end, `both` or `all`.
pub fn choice() -> impl TypedValueParser<Value = BackendChoice> {
    let names = backends::names().into_iter().map(|name| name.0);
    PossibleValuesParser::new(names.chain(["both", "all"])).map(|text| {
        match backends::named(&text) {
            Ok(backend) => BackendChoice::One(backend.name()),
            Err(_) if text == "both" => BackendChoice::Both,
            Err(_) => BackendChoice::All,
        }
    })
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

//! Chooses among the native samplers by trying them, since only that shows what a machine allows.

use anyhow::Result;
use twinprof_model::profile::{Finding, Sampler};
use twinprof_model::system::failure::run_failure;
use twinprof_platform::{Os, System};

use super::in_process::InProcess;
use super::perf::Perf;
use super::sampler::{NativeSampler, OnlyTiming, Refusal};
use super::samply::Samply;
use crate::capture::settings::Settings;

pub const SAMPLERS: [Sampler; 4] =
    [Sampler::Perf, Sampler::Samply, Sampler::InProcess, Sampler::None];
/// The samplers that `auto` tries, in order.
const AUTOMATIC: &[Sampler] =
    if Os::HAS_LINUX_TOOLS { SAMPLERS.split_at(3).0 } else { &[Sampler::Samply] };

pub struct Chosen<'a> {
    pub kind: Sampler,
    pub sampler: Box<dyn NativeSampler + 'a>,
    /// The user left the choice open.
    pub is_automatic: bool,
    pub passed_over: Vec<(Sampler, String)>,
}

/// Returns the sampler that the user asked for. Giving one of perf's flags asks for perf.
pub fn wanted(settings: &Settings) -> Option<Sampler> {
    settings
        .sampler_among(&SAMPLERS)
        .or(super::perf::has_options(settings).then_some(Sampler::Perf))
}

/// Finds a sampler that works. One that the user asked for is never replaced by another.
pub fn choose(settings: &Settings) -> Result<Chosen<'_>> {
    let wanted = wanted(settings);
    let mut refusals: Vec<(Sampler, Refusal)> = Vec::new();
    for &kind in if wanted.is_some() { wanted.as_slice() } else { AUTOMATIC } {
        match probe(kind, settings, true) {
            Ok(sampler) => {
                let passed_over =
                    refusals.into_iter().map(|(kind, why)| (kind, why.cause)).collect();
                return Ok(Chosen { kind, sampler, is_automatic: wanted.is_none(), passed_over });
            }
            Err(refusal) => refusals.push((kind, refusal)),
        }
    }
    let reasons = refusals.iter().map(|(kind, Refusal { cause, remedy })| {
        format!("{kind} cannot record here: {cause}. {remedy}.\n")
    });
    let other_ways =
        if settings.sampler.is_some() { "--sampler auto tries the others, and " } else { "" };
    Err(run_failure!(
        "{}{other_ways}`twinprof record wasm` needs no profiler",
        String::from_iter(reasons)
    ))
}

pub fn examine() -> Vec<Finding> {
    let (settings, mut is_first) = (Settings::default(), true);
    let finding = |&sampler| match probe(sampler, &settings, false) {
        Ok(_) if std::mem::take(&mut is_first) => {
            Finding::fine(sampler, "records; --sampler auto uses it")
        }
        Ok(_) => Finding::fine(sampler, "records"),
        Err(refusal) => Finding::gap(sampler, refusal.cause, refusal.remedy),
    };
    AUTOMATIC.iter().map(finding).collect()
}

/// Tries a sampler. Without `may_cache`, whatever has to be built for it is thrown away.
fn probe(
    sampler: Sampler,
    settings: &Settings,
    may_cache: bool,
) -> Result<Box<dyn NativeSampler + '_>, Refusal> {
    Ok(match sampler {
        Sampler::Perf | Sampler::InProcess if !Os::HAS_LINUX_TOOLS => {
            return Err(Refusal::new("it needs Linux", "Use samply here"));
        }
        Sampler::Perf => Box::new(Perf::probe(settings)?),
        Sampler::Samply => Box::new(Samply::probe()?),
        Sampler::InProcess => Box::new(InProcess::probe(may_cache)?),
        _ => Box::new(OnlyTiming),
    })
}

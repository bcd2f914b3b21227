//! Captures a wasm module in embedded wasmtime.
//!
//! This process compiles the module and reads the results. Each run happens in a guest process.

mod engine;
mod epoch;
mod exact;
mod fuel;
pub mod guest;
mod host;
mod program;
mod runner;
mod sampled;
mod timer;
mod trace;
mod wasi;

use anyhow::{Result, ensure};

use super::samples::SampledRuns;
use super::{DEFAULT_HZ, Settings, announce};
use crate::profile::{BackendName, BuildFacts, Facts, Metric, Profile, ProfileBuilder, Sampler};
use crate::symbols::WasmSymbols;
use crate::system::failure::run_failure;
use engine::Mode;
pub use exact::has_allocation_hooks;
pub use program::{Invocation, Program};
pub use runner::Runner;
use sampled::StackResolver;

/// Which exact counts to add to the samples.
pub struct Counting<'a> {
    pub instructions: bool,
    /// The build to count allocations in, which LTO may have made another than the sampled one.
    pub allocations: Option<&'a Program>,
}

pub fn choose_sampler(wanted: Option<Sampler>) -> Result<Sampler> {
    ensure!(
        timer::AVAILABLE || wanted != Some(Sampler::Timer),
        "--sampler timer needs Linux on x86-64; use --sampler epoch here"
    );
    Ok(wanted.unwrap_or(if timer::AVAILABLE { Sampler::Timer } else { Sampler::Epoch }))
}

/// Records an empty module with the default sampler.
pub fn probe() -> Result<Sampler> {
    let sampler = choose_sampler(None)?;
    let bytes = wat::parse_str(r#"(module (func (export "main")))"#)?;
    let program = Program { bytes, invocation: Invocation::default(), path: "probe".into() };
    let runner =
        Runner::new(&program.bytes, &program, Mode::Sampled(sampler), &Settings::default())?;
    runner.run(DEFAULT_HZ, None, None).map(|_| sampler)
}

/// One counted run and no samples. Here it is a failure if instructions cannot be counted.
pub fn count_only(
    program: &Program,
    build: &BuildFacts,
    counting: &Counting,
    settings: &Settings,
) -> Result<Profile> {
    announce(build, BackendName::WASM, "counting");
    let (mut symbols, mut builder) = (WasmSymbols::new(&program.bytes)?, ProfileBuilder::default());
    let counting = exact::count(program, &mut symbols, build, counting, settings, &mut builder);
    if let Some(why) = &counting.why_no_instructions {
        return Err(run_failure!("{why}"));
    }
    let facts =
        Facts { backend: BackendName::WASM, build: build.clone(), counting, ..Facts::default() };
    Ok(builder.finish(&Metric::INSTRUCTIONS, Some(facts)))
}

pub fn capture(
    program: &Program,
    build: &BuildFacts,
    sampler: Sampler,
    counting: &Counting,
    settings: &Settings,
) -> Result<Profile> {
    let announce = |step: &str| announce(build, BackendName::WASM, step);
    announce("compiling");
    let runner = Runner::new(&program.bytes, program, Mode::Sampled(sampler), settings)?;
    let mut symbols = WasmSymbols::new(&program.bytes)?;

    announce("warm-up");
    let warm_up = runner.run(settings.hz.unwrap_or(DEFAULT_HZ), None, Some(&mut symbols))?;
    let sampled_ns = match sampler {
        Sampler::Fuel => fuel::nominal_ns(warm_up.report.timeline.total().fuel),
        _ => warm_up.facts.time.cpu_ns,
    };
    let schedule = settings.schedule(warm_up.facts.time, sampled_ns);
    let mut facts = settings.facts((BackendName::WASM, sampler), build, schedule, warm_up.facts);
    facts.wasmtime = Some(engine::version());
    facts.build.debug_info = symbols.has_debug_info();
    facts.stubbed_imports = warm_up.report.stubbed_imports;

    // Fuel samples are the same in every run. More copies would pass for more evidence.
    let (metric, sampled_runs) = match sampler {
        Sampler::Fuel => (Metric::FUEL, 1),
        _ => (Metric::CPU, schedule.runs),
    };
    let mut samples = SampledRuns::new(metric, sampled_runs);

    // Counting comes first, so that the summary follows the last run at once.
    if counting.instructions || counting.allocations.is_some() {
        announce("counting");
        facts.counting =
            exact::count(program, &mut symbols, build, counting, settings, &mut samples.builder);
    }

    let mut stacks = StackResolver::default();
    for run in 1..=schedule.runs {
        announce(&format!("run {run} of {}", schedule.runs));
        let finished = runner.run(schedule.hz, None, Some(&mut symbols))?;
        if run <= sampled_runs {
            stacks.add_run(&finished.report, run, sampler, schedule.hz, &mut symbols, &mut samples);
        }
        facts.runs.push(finished.facts);
    }
    Ok(samples.finish(facts))
}

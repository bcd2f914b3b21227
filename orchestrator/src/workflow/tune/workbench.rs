//! Builds variants of a workload, and times each against the user's own build.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use twinprof_analysis::analysis::{
    CONFIDENCE, Measured, OutputCheck, PairedChange, Verdict, hot_crates,
};
use twinprof_measure::capture::backend::{Backend, Loaded};
use twinprof_measure::capture::record::record;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::instrument::CountRequest;
use twinprof_measure::project::library::package_of;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{Caveat, Variation};
use twinprof_model::system::compressed::Compressed;
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::failure::brief;
use twinprof_model::system::status::Countdown;
use twinprof_model::system::step;

use super::Request;
use super::search::Workbench;
use crate::workflow::prepare::{CountAllocations, Work, prepare_on};
use crate::workflow::size::shipped::Shipped;
use crate::workflow::timing::{
    PairTimer, {self},
};

/// The part of all the time that the pairs of one variant get in the search.
const FOR_EACH_VARIANT: f64 = 0.025;
/// A run hangs once it has taken this many times the base's, and this long more.
const HANG: (u32, Duration) = (20, Duration::from_secs(5));

/// On another back end, a choice is refused unless a loss this large is ruled out.
const MAY_BE_SLOWER: f64 = 0.05;

pub struct Builds<'a> {
    request: &'a Request,
    began: Instant,
    /// The cdylib that ships, where the workload only calls it.
    library: Option<Workload>,
    /// Says what the sizes are of.
    pub ships: Option<String>,
    base: Loaded,
    /// The other back ends on which a choice must not be slower.
    others: Vec<&'static dyn Backend>,
    pub base_size: Compressed,
    /// The base gives the same output in each run, and not an empty one.
    pub has_output: bool,
    work: Work,
    timeout: Duration,
    /// The code of the base, and of all that were tried.
    seen: Vec<Hasher>,
    built: Vec<(Variation, Loaded)>,
    hot_packages: Option<Vec<String>>,
    pub caveats: Vec<Caveat>,
}

impl<'a> Builds<'a> {
    pub fn new(
        request: &'a Request,
        library: Option<Workload>,
        backends: &[&'static dyn Backend],
        began: Instant,
    ) -> Result<Self> {
        let (workload, backend) = (&request.workload, backends[0]);
        let prepared = prepare_on(
            &Source::working_tree(workload.clone()),
            backend,
            CountAllocations::Nowhere,
        )?;
        let work = Work::choose(&prepared, timing::CASE_RUN_NS)?;
        let base = work.load(&prepared, backend.name())?.quiet();
        let first = base.run()?.facts.output;
        let started = Instant::now();
        let has_output =
            base.run()?.facts.output == first && first.is_some_and(|output| output.bytes > 0);
        Ok(Self {
            request,
            began,
            timeout: started.elapsed() * HANG.0 + HANG.1,
            base_size: size(&base, workload, library.as_ref())?,
            ships: match &library {
                Some(library) => Some(
                    format!(
                        "sizes of the library {} {}",
                        library.name,
                        library.what_ships().unwrap_or_default()
                    )
                    .trim()
                    .to_owned(),
                ),
                None => workload.what_ships(),
            },
            library,
            has_output,
            caveats: work.caveats().to_vec(),
            work,
            seen: vec![base.runnable.shipped()?],
            base,
            others: backends[1..].to_vec(),
            built: Vec::new(),
            hot_packages: None,
        })
    }

    /// Returns a key that is the same for the same code, given the same work.
    pub fn base_id(&self) -> String {
        let workload = &self.request.workload;
        format!("{} {} {}", self.seen[0].hex(), workload.name, workload.work_flags())
    }

    fn warm_up(&self, sides: [&Loaded; 2], uses_layouts: bool) -> Result<PairTimer> {
        let seed = uses_layouts.then(|| fastrand::u32(..));
        let options = timing::Options {
            core: self.request.core,
            seed,
            is_clocked: false,
            confidence: CONFIDENCE,
        };
        PairTimer::warm_up(sides, ["your build", "the variant"].map(str::to_owned), options)
    }

    fn measure(&mut self, variation: &Variation, timed_under: u64) -> Result<Option<Measured>> {
        let mut workload = self.request.workload.varied(variation);
        workload.invocation.timeout = self.timeout;
        let prepared = prepare_on(
            &Source::working_tree(workload),
            self.base.backend,
            CountAllocations::Nowhere,
        )?;
        let variant = self.work.load(&prepared, self.base.backend.name())?;
        let code = variant.runnable.shipped()?;
        if self.seen.contains(&code) {
            return Ok(None);
        }
        self.seen.push(code);
        let (size, mut timer) = (
            size(&variant, &prepared.workload, self.library.as_ref())?,
            self.warm_up([&self.base, &variant], false)?,
        );
        if size.brotli < timed_under {
            timer.run([&self.base, &variant], self.request.time.mul_f64(FOR_EACH_VARIANT))?;
        }
        let same_output = !self.has_output || timer.output() == OutputCheck::Same;
        self.built.push((variation.clone(), variant));
        Ok(Some(Measured {
            size,
            time: timer.timed().map(|timed| timed.time),
            is_retimed: false,
            same_output,
        }))
    }

    fn ensure_no_slower(
        &self,
        backend: &'static dyn Backend,
        variation: &Variation,
        allowed: Duration,
    ) -> Result<()> {
        let load = |workload: Workload| {
            let prepared =
                prepare_on(&Source::working_tree(workload), backend, CountAllocations::Nowhere)?;
            self.work.load(&prepared, backend.name())
        };
        let workload = &self.request.workload;
        let sides = [&load(workload.clone())?, &load(workload.varied(variation))?];
        let mut timer = self.warm_up(sides, true)?;
        timer.run(sides, allowed)?;
        let time = timer.timed().context("too few pairs ran")?.time;
        ensure!(
            time.verdict != Verdict::Worse && time.interval[1] < MAY_BE_SLOWER,
            "it may take up to {:.1}% longer on {}",
            100.0 * time.interval[1],
            backend.name()
        );
        ensure!(
            self.request.output_may_differ
                || !self.has_output
                || timer.output() == OutputCheck::Same,
            "its output differs on {}",
            backend.name()
        );
        Ok(())
    }

    fn time_again(
        &self,
        variation: &Variation,
        allowed: Duration,
    ) -> Result<(PairedChange, Vec<Caveat>)> {
        let (_, variant) =
            self.built.iter().find(|(tried, _)| tried == variation).expect("it was tried");
        let allowed = allowed / (1 + self.others.len() as u32);
        for &backend in &self.others {
            self.ensure_no_slower(backend, variation, allowed)?;
        }
        let mut timer = self.warm_up([&self.base, variant], true)?;
        // Making layouts may take as long again as the pairs do.
        let allowed =
            if variant.backend.capabilities().has_layouts { allowed / 2 } else { allowed };
        timer.run([&self.base, variant], allowed)?;
        ensure!(
            self.request.output_may_differ || !self.has_output || timer.is_output_steady(),
            "its output varies"
        );
        Ok((timer.timed().context("too few pairs ran")?.time, timer.caveats))
    }
}

/// Returns the size of what ships: of `library` with the workload's variation, or else of the build.
fn size(build: &Loaded, workload: &Workload, library: Option<&Workload>) -> Result<Compressed> {
    let shipped = match library {
        Some(library) => Shipped::build(
            build.backend,
            &Source::working_tree(library.varied(&workload.build.variation)),
        )?,
        None => Shipped::of_artifact(build.backend, &build.artifact, workload)?,
    };
    let download = shipped.file.download()?;
    Ok(if shipped.file.glue.is_empty() { download.stripped } else { download.total() })
}

impl Workbench for Builds<'_> {
    fn try_out(
        &mut self,
        variation: &Variation,
        timed_under: u64,
    ) -> Result<Option<Measured>, String> {
        let _countdown = Countdown::of(self.request.time.saturating_sub(self.elapsed()));
        step(format_args!("trying {variation}"));

        self.measure(variation, timed_under).map_err(|error| brief(&error))
    }

    fn confirm(
        &mut self,
        variation: &Variation,
        allowed: Duration,
    ) -> Result<PairedChange, String> {
        let _countdown = Countdown::of(allowed);
        step(format_args!("confirming {variation}"));
        let (time, notes) = self.time_again(variation, allowed).map_err(|error| brief(&error))?;
        self.caveats.extend(notes);
        Ok(time)
    }

    fn hot_packages(&mut self) -> Vec<String> {
        let find = || {
            let settings = Settings { runs: Some(1), ..Settings::default() };
            let profile = record(&self.base, CountRequest::default(), &settings).ok()?;
            hot_crates(&profile).into_iter().map(package_of).collect::<Option<Vec<_>>>()
        };
        self.hot_packages.get_or_insert_with(|| find().unwrap_or_default()).clone()
    }

    fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }
}

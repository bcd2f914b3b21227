//! Builds variants of a workload, and times each against the user's own build.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Request;
use crate::workflow::cases::{self, FixedWork, brief};
use crate::workflow::timing::{self, Limits};
use twinprof_analysis::analysis::{CONFIDENCE, Measured, PairedChange, Workbench, hot_crates};
use twinprof_measure::capture::backend::{Backend, Loaded};
use twinprof_measure::capture::count::Counting;
use twinprof_measure::capture::pairs::PairedRuns;
use twinprof_measure::capture::record::record;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::project::build::ERRORS_ARE_ABOVE;
use twinprof_measure::project::library::package_of;
use twinprof_measure::project::source::Source;
use twinprof_model::profile::{Note, Variation};
use twinprof_model::system::compressed::Compressed;
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::status::Countdown;
use twinprof_model::system::step;

/// The part of all the time that the pairs of one variant get in the search.
const FOR_EACH_VARIANT: f64 = 0.025;
/// A run hangs once it has taken this many times the base's, and this long more.
const HANG: (u32, Duration) = (20, Duration::from_secs(5));

pub struct Builds<'a> {
    request: &'a Request,
    began: Instant,
    base: Loaded,
    pub base_size: Compressed,
    /// Only for a suite.
    work: Option<FixedWork>,
    timeout: Duration,
    /// The code of the base, and of all that were tried.
    seen: Vec<Hasher>,
    built: Vec<(Variation, Loaded)>,
    hot_packages: Option<Vec<String>>,
    pub notes: Vec<Note>,
}

impl<'a> Builds<'a> {
    pub fn new(
        request: &'a Request,
        backend: &'static dyn Backend,
        began: Instant,
    ) -> Result<Self> {
        let workload = &request.workload;
        step(format_args!("{} · {} · building yours", workload.name, backend.name()));
        let base = Loaded::build(backend, &Source::working_tree(workload.clone()))?;
        let (base, work) = cases::fix_one(workload, base, timing::CASE_RUN_NS)?;
        let base = base.quiet();

        let twice =
            PairedRuns::warm_up([&*base.runnable; 2], ["your build"; 2].map(str::to_owned))?;
        let [first, second] = twice.warm_ups().map(|run| run.output.clone());
        ensure!(
            first == second || request.output_may_differ,
            "the output differs from run to run, so no variant can be checked. Fix seeds, keep clocks \
             and the order of hash maps out of it, or pass --output-may-differ"
        );
        let mut notes = Vec::from_iter(work.iter().flat_map(|it| it.notes.clone()));
        if first.is_none_or(|output| output.bytes == 0) {
            let message = "The workload has no output, so a variant that computes something else \
                           would not be noticed. Run your tests with the new settings.";
            notes.push(Note::new("no_output", message));
        }
        let timeout = twice.spent() / 2 * HANG.0 + HANG.1;
        drop(twice);
        Ok(Self {
            request,
            began,
            base_size: size(&base)?,
            work,
            timeout,
            seen: vec![base.runnable.shipped()?],
            base,
            built: Vec::new(),
            hot_packages: None,
            notes,
        })
    }

    /// The same for the same code, given the same work.
    pub fn base_id(&self) -> String {
        let workload = &self.request.workload;
        format!("{} {} {}", self.seen[0].hex(), workload.name, workload.work_flags())
    }

    fn pair<'s>(&'s self, variant: &'s Loaded) -> Result<PairedRuns<'s>> {
        let names = ["your build", "the variant"].map(str::to_owned);
        PairedRuns::warm_up([&*self.base.runnable, &*variant.runnable], names)
    }

    fn limits(&self, uses_layouts: bool, allowed: Duration) -> Limits {
        Limits { core: self.request.core, uses_layouts, allowed, confidence: CONFIDENCE }
    }

    fn measure(&mut self, variation: &Variation, timed_under: u64) -> Result<Option<Measured>> {
        let mut workload = self.request.workload.varied(variation);
        workload.spec.timeout = Some(self.timeout);
        let variant = Loaded::build(self.base.backend, &Source::working_tree(workload))?;
        let variant =
            self.work.as_ref().map(|it| it.apply(0, &variant)).transpose()?.unwrap_or(variant);
        let code = variant.runnable.shipped()?;
        if self.seen.contains(&code) {
            return Ok(None);
        }
        self.seen.push(code);

        let (size, mut paired) = (size(&variant)?, self.pair(&variant)?);
        let limits = self.limits(false, self.request.time.mul_f64(FOR_EACH_VARIANT));
        let timed = (size.brotli < timed_under).then(|| timing::time(&mut paired, limits));
        let time = timed.transpose()?.map(|(timed, _)| timed.time);
        let [theirs, own] = paired.warm_ups();
        let same_output = theirs.output == own.output && paired.is_output_steady();
        drop(paired);
        self.built.push((variation.clone(), variant));
        Ok(Some(Measured { size, time, is_retimed: false, same_output }))
    }

    fn time_again(
        &self,
        variation: &Variation,
        allowed: Duration,
    ) -> Result<(PairedChange, Vec<Note>)> {
        let (_, variant) = self.built.iter().find(|it| it.0 == *variation).expect("it was tried");
        let mut paired = self.pair(variant)?;
        // Making layouts may take as long again as the pairs do.
        let allowed = if paired.make_layout(0).unwrap_or(false) { allowed / 2 } else { allowed };
        let (timed, notes) = timing::time(&mut paired, self.limits(true, allowed))?;
        ensure!(self.request.output_may_differ || paired.is_output_steady(), "its output varies");
        Ok((timed.time, notes))
    }
}

fn size(build: &Loaded) -> Result<Compressed> {
    Ok(Compressed::of(&build.backend.read(build.artifact.path())?.shipped()?))
}

impl Workbench for Builds<'_> {
    fn try_out(
        &mut self,
        variation: &Variation,
        timed_under: u64,
    ) -> Result<Option<Measured>, String> {
        let _countdown = Countdown::of(self.request.time.saturating_sub(self.elapsed()));
        step(format_args!("trying {variation}"));
        // The usual remedies do not apply, since the user's own settings build.
        let cause = |error| brief(&error).split(ERRORS_ARE_ABOVE).take(1).collect();
        self.measure(variation, timed_under).map_err(cause)
    }

    fn confirm(
        &mut self,
        variation: &Variation,
        allowed: Duration,
    ) -> Result<PairedChange, String> {
        let _countdown = Countdown::of(allowed);
        step(format_args!("confirming {variation}"));
        let (time, notes) = self.time_again(variation, allowed).map_err(|error| brief(&error))?;
        let is_new = |note: &Note| !self.notes.contains(note);
        self.notes.extend(Vec::from_iter(notes.into_iter().filter(is_new)));
        Ok(time)
    }

    fn hot_packages(&mut self) -> Vec<String> {
        let find = || {
            let settings = Settings { runs: Some(1), ..Settings::default() };
            let profile = record(&self.base, &Counting::default(), &settings).ok()?;
            hot_crates(&profile).into_iter().map(package_of).collect::<Option<Vec<_>>>()
        };
        self.hot_packages.get_or_insert_with(|| find().unwrap_or_default()).clone()
    }

    fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }
}

//! Which back ends a command uses.

use anyhow::Result;

use crate::backends;
use twinprof_measure::capture::backend::Backend;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{BackendName, Note};
use twinprof_model::system::say;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum BackendChoice {
    One(BackendName),
    /// Native and wasmtime.
    Both,
    #[default]
    All,
}

pub struct Chosen {
    pub backends: Vec<&'static dyn Backend>,
    /// One for each that `all` leaves out on this machine.
    pub notes: Vec<Note>,
}

/// The context of an error that the base of a comparison does not have. It names the other side.
#[derive(Debug)]
pub struct BrokenByTheChange(pub String);

impl std::fmt::Display for BrokenByTheChange {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "on the side of {}", self.0)
    }
}

impl Chosen {
    /// A suite goes on without a back end that it does not build for, as long as one is left.
    pub fn build_each<T>(
        &mut self,
        workload: &Workload,
        mut build: impl FnMut(&'static dyn Backend) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (mut built, may_fail) = (Vec::new(), workload.suite().is_some());
        for backend in std::mem::take(&mut self.backends) {
            match build(backend) {
                Ok(one) => {
                    built.push(one);
                    self.backends.push(backend);
                }
                Err(error) if built.is_empty() || !may_fail || error.is::<BrokenByTheChange>() => {
                    return Err(error);
                }
                Err(error) => self.leave_out(backend, &error),
            }
        }
        Ok(built)
    }

    pub fn leave_out(&mut self, backend: &dyn Backend, error: &anyhow::Error) {
        self.backends.retain(|each| each.name() != backend.name());
        let why = format!("{error:#}").replace('\n', " ");
        let message = format!("{} was left out: {why}", backend.name());
        say(format_args!("! {message}"));
        self.notes.push(Note::new("backend_left_out", message));
    }
}

/// The one that is named, or else the first that can count the workload's instructions.
pub fn counting_backend(
    named: Option<BackendName>,
    workload: &Workload,
) -> Result<&'static dyn Backend> {
    let choice = named.map_or(BackendChoice::Both, BackendChoice::One);
    let all = choice.for_workload(workload, &Settings::default())?.backends;
    Ok(all.iter().copied().find(|each| each.counts_instructions()).unwrap_or(all[0]))
}

impl BackendChoice {
    pub fn names(self) -> Vec<BackendName> {
        match self {
            Self::One(name) => vec![name],
            Self::Both => vec![BackendName::NATIVE, BackendName::WASM],
            Self::All => backends::names(),
        }
    }

    /// A group means those of its members that can run such a workload, or else whichever can.
    pub fn for_workload(self, workload: &Workload, settings: &Settings) -> Result<Chosen> {
        let names = match self {
            Self::Both | Self::All if workload.spec.native_only => vec![BackendName::NATIVE],
            _ => self.names(),
        };
        let members: Vec<_> =
            names.iter().map(|name| backends::named(name.0)).collect::<Result<_>>()?;
        let is_capable = |backend: &&dyn Backend| backend.accepts(workload).is_ok();
        let mut capable = Vec::from_iter(members.iter().copied().filter(is_capable));
        if capable.is_empty() && self == Self::Both {
            capable.extend(backends::ALL.iter().copied().find(is_capable));
        }
        if capable.is_empty() {
            members.iter().try_for_each(|backend| backend.accepts(workload))?;
        }

        let mut chosen = Chosen { backends: Vec::new(), notes: Vec::new() };
        for (index, &backend) in capable.iter().enumerate() {
            let is_last_chance = chosen.backends.is_empty() && index + 1 == capable.len();
            match backend.is_available(workload, settings) {
                Ok(()) => chosen.backends.push(backend),
                Err(error) if self != Self::All || is_last_chance => return Err(error),
                Err(error) => chosen.leave_out(backend, &error),
            }
        }
        Ok(chosen)
    }
}

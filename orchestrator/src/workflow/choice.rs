//! Which back ends a command uses.

use anyhow::Result;

use crate::backends;
use crate::capture::backend::Backend;
use crate::capture::settings::Settings;
use crate::profile::{BackendName, Note};
use crate::project::workload::Workload;
use crate::system::progress;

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
                Err(error) => {
                    let why = format!("{error:#}").replace('\n', " ");
                    let message = format!("{} was left out: {why}", backend.name());
                    progress(format_args!("! {message}"));
                    chosen.notes.push(Note::new("backend_left_out", message));
                }
            }
        }
        Ok(chosen)
    }
}

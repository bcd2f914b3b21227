//! Which back ends a command uses: those that the user names, or those that have its role.

use anyhow::{Context, Result, anyhow};
use twinprof_measure::capture::backend::{Backend, Role};
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::project::recipe::Platform;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{BackendName, Caveat, CaveatKind};
use twinprof_model::system::failure::Failure;
use twinprof_model::system::step;

use crate::backends;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum BackendChoice {
    One(BackendName),
    /// The back ends with the role of that name.
    Both,
    Browsers,
    /// Every back end of a stored capture. To measure on, it leaves out the browsers.
    #[default]
    All,
}

#[derive(Default)]
pub struct Chosen {
    pub backends: Vec<&'static dyn Backend>,
    /// The back ends that cannot be used on this machine, each with the reason.
    pub left_out: Vec<(BackendName, Failure)>,
}

impl Chosen {
    /// Joins what several `--backend` flags choose, in the order in which back ends are shown.
    pub fn by_all(choices: &[BackendChoice], workload: &Workload) -> Result<Self> {
        let mut all = Self::default();
        for choice in choices {
            let chosen = choice.for_workload(workload, &Settings::default())?;
            all.backends.extend(chosen.backends);
            all.left_out.extend(chosen.left_out);
        }
        let is_chosen = |backend: &&dyn Backend| {
            all.backends.iter().any(|chosen| chosen.name() == backend.name())
        };
        Ok(Self { backends: backends::ALL.iter().copied().filter(is_chosen).collect(), ..all })
    }

    pub fn caveats(&self) -> Vec<Caveat> {
        Caveat::merged(self.left_out.iter().map(|(backend, why)| left_out(*backend, why)))
    }

    pub fn leave_out(&mut self, backend: BackendName, why: &Failure) {
        self.backends.retain(|kept| kept.name() != backend);
        step(format_args!("{backend} · left out"));
        self.left_out.push((backend, why.clone()));
    }
}

pub fn left_out(backend: BackendName, why: &Failure) -> Caveat {
    CaveatKind::BackendLeftOut.says(format!("{backend} was left out: {why}").replace('\n', " "))
}

fn can_serve(backend: &dyn Backend, workload: &Workload) -> bool {
    let is_host = backend.capabilities().platform == Platform::Host;
    backend.accepts(workload).is_ok() && (is_host || !workload.is_native_only)
}

/// Lists those of `backends` that have a role, the most preferred first, each with its rank.
fn ranked(
    role: Role,
    backends: impl Iterator<Item = &'static dyn Backend>,
) -> Vec<(u8, &'static dyn Backend)> {
    let with_rank =
        |backend: &'static dyn Backend| Some((backend.capabilities().rank(role)?, backend));
    let mut ranked: Vec<_> = backends.filter_map(with_rank).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked
}

/// Returns the back ends that share the best rank in a role.
fn best_ranked(
    role: Role,
    backends: impl Iterator<Item = &'static dyn Backend>,
) -> Vec<&'static dyn Backend> {
    let ranked = ranked(role, backends);
    ranked
        .iter()
        .take_while(|(rank, _)| *rank == ranked[0].0)
        .map(|(_, backend)| *backend)
        .collect()
}

fn able_to_run(workload: &Workload) -> impl Iterator<Item = &'static dyn Backend> {
    backends::ALL.iter().copied().filter(|backend| can_serve(*backend, workload))
}

/// Returns the back end that is named, or else the most preferred for a role that this machine has.
pub fn one_backend(
    named: Option<BackendName>,
    role: Role,
    workload: &Workload,
) -> Result<&'static dyn Backend> {
    let settings = Settings::default();
    if let Some(name) = named {
        return Ok(BackendChoice::One(name).for_workload(workload, &settings)?.backends[0]);
    }
    let mut refusal = None;
    for (_, backend) in ranked(role, able_to_run(workload)) {
        match backend.is_available(workload, &settings) {
            Ok(()) => return Ok(backend),
            Err(error) => _ = refusal.get_or_insert(error),
        }
    }
    Err(refusal.unwrap_or_else(|| anyhow!("no back end can run {}", workload.name)))
}

/// Returns the one of `backends` that is preferred for counting.
pub fn preferred_counter(backends: &[&'static dyn Backend]) -> Option<&'static dyn Backend> {
    ranked(Role::Counting, backends.iter().copied()).first().map(|(_, backend)| *backend)
}

/// Whether `backend` counts for its platform among `backends`. Two engines that run one module would
/// only count the same instructions twice.
pub fn is_counter(backend: &dyn Backend, backends: &[&'static dyn Backend]) -> bool {
    let platform = backend.capabilities().platform;
    let peers: Vec<_> =
        backends.iter().copied().filter(|peer| peer.capabilities().platform == platform).collect();
    preferred_counter(&peers).is_some_and(|counter| counter.name() == backend.name())
}

/// Returns the back ends that `record` would be told for this workload.
pub fn word_for(workload: &Workload) -> &'static str {
    match best_ranked(Role::Both, able_to_run(workload))[..] {
        [only] if !workload.is_native_only => only.name().0,
        _ => "both",
    }
}

impl BackendChoice {
    pub fn word(self) -> &'static str {
        match self {
            Self::One(name) => name.0,
            Self::Both => "both",
            Self::Browsers => "browsers",
            Self::All => "all",
        }
    }

    /// Spells `--backend` after a space, or nothing for `both`, which commands take by default.
    pub fn as_flag(self) -> String {
        if self == Self::Both { String::new() } else { format!(" --backend {}", self.word()) }
    }

    /// Lists its members, whatever the workload.
    pub fn members(self) -> Vec<&'static dyn Backend> {
        let all = backends::ALL.iter().copied();
        match self {
            Self::One(name) => all.filter(|backend| backend.name() == name).collect(),
            Self::Both => best_ranked(Role::Both, all),
            Self::Browsers => best_ranked(Role::Browsers, all),
            Self::All => all
                .filter(|backend| backend.capabilities().rank(Role::Browsers).is_none())
                .collect(),
        }
    }

    /// Lists the back ends that it means of a stored capture.
    pub fn names(self) -> Vec<BackendName> {
        if self == Self::All {
            return backends::names();
        }
        self.members().iter().map(|backend| backend.name()).collect()
    }

    /// Whether a member that this machine cannot run is left out, and is no error.
    pub fn may_leave_out(self) -> bool {
        matches!(self, Self::All | Self::Browsers)
    }

    /// A group means those of its members that can run such a workload, or else whichever can.
    pub fn for_workload(self, workload: &Workload, settings: &Settings) -> Result<Chosen> {
        let capable = match self {
            Self::One(name) => {
                let backend = backends::named(name.0)?;
                let refusal = |why| anyhow!("{why}; use the back end {}", word_for(workload));
                backend.accepts(workload).map_err(refusal)?;
                vec![backend]
            }
            Self::Both => best_ranked(Role::Both, able_to_run(workload)),
            Self::All | Self::Browsers => {
                self.members().into_iter().filter(|backend| can_serve(*backend, workload)).collect()
            }
        };
        capable.first().with_context(|| format!("no back end can run {}", workload.name))?;
        let mut chosen = Chosen::default();
        for (index, &backend) in capable.iter().enumerate() {
            let is_last_chance = chosen.backends.is_empty() && index + 1 == capable.len();
            match backend.is_available(workload, settings) {
                Ok(()) => chosen.backends.push(backend),
                Err(error) if !self.may_leave_out() || is_last_chance => return Err(error),
                Err(error) => chosen.leave_out(backend.name(), &error.into()),
            }
        }
        Ok(chosen)
    }
}

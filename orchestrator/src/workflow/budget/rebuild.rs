//! Works out which budgets a command means, and how to build each as it was set.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::backends;
use twinprof_measure::capture::backend::Backend;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::project::budget_file::BudgetFile;
use twinprof_measure::project::config::Config;
use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_measure::project::toolchain::Toolchain;
use twinprof_measure::project::workload::{Workload, is_chosen, manifest_folder};
use twinprof_model::profile::{BackendName, Budget, Caveat, Note};
use twinprof_model::system::text::shell_word;

/// Stands for the compiler of a module that was built elsewhere.
const NO_COMPILER: &str = "none";

pub enum Action {
    /// With parts of the names of functions that get a ceiling of their own.
    Set(Vec<String>),
    Check,
    Tighten,
    /// With the reason.
    Accept(String),
}

/// What the command line and the environment say.
pub struct Wanted {
    pub name: Option<String>,
    pub flags: WorkloadSpec,
    pub backend: Option<BackendName>,
    /// The pattern of `--benches`, which may be empty.
    pub benches: Option<String>,
    pub build_variables: BTreeMap<String, String>,
    pub here: PathBuf,
}

/// One workload, as it is about to be built.
pub struct BudgetedWorkload {
    pub workload: Workload,
    pub backend: &'static dyn Backend,
    /// A budget that says how, and has no counts yet.
    pub build: Budget,
    pub caveats: Vec<Caveat>,
}

impl Wanted {
    pub fn workload(&self) -> Result<Workload> {
        Workload::find(self.name.as_deref(), self.flags.clone(), &self.here)
    }

    pub fn project_folder(&self) -> Result<PathBuf> {
        let flags = self.flags.clone().relative_to(&self.here);
        let start = manifest_folder(flags.manifest_path.as_deref())?.unwrap_or(self.here.clone());
        Ok(Config::find(&start)?.project_folder(&start))
    }

    /// The budget that is meant, if its name leads to no such workload: that of a case, a script, a
    /// module or an example, say. `accept` without a name means the only one.
    pub fn only_in(&self, file: &BudgetFile, action: &Action) -> Option<String> {
        let is_bare =
            self.flags.choices() == 0 && self.flags.package.is_none() && self.benches.is_none();
        let name = match (action, &self.name) {
            (Action::Set(_), _) => None,
            (_, Some(name)) => file.names().find(|it| *it == name),
            (Action::Accept(_), None) if is_bare && file.names().count() == 1 => {
                file.names().next()
            }
            _ => None,
        };
        name.filter(|name| !self.workload().is_ok_and(|found| found.name == **name)).cloned()
    }

    /// The default workload's comes first. `None` if one workload is meant, or there is no budget.
    pub fn every_budget(&self) -> Result<Option<(BudgetFile, Vec<String>)>> {
        let flags = self.flags.clone().relative_to(&self.here);
        let start = manifest_folder(flags.manifest_path.as_deref())?.unwrap_or(self.here.clone());
        let config = Config::find(&start)?;
        if self.name.is_some() || is_chosen(&flags, &start, &config) || self.has_work_flags() {
            return Ok(None);
        }
        let file = BudgetFile::open(&config.project_folder(&start))?;
        let is_wanted = |name: &&String| {
            self.backend.is_none_or(|wanted| file.get(name).is_some_and(|b| b.backend == wanted))
        };
        let mut names = Vec::from_iter(file.names().filter(is_wanted).cloned());
        names.sort_by_key(|name| Some(name) != config.default.as_ref());
        Ok((!names.is_empty()).then_some((file, names)))
    }

    /// Flags that change the work replace those that the budget was set with.
    pub fn subject(
        &self,
        found: Workload,
        file: &BudgetFile,
        action: &Action,
    ) -> Result<BudgetedWorkload> {
        let old = file.get(&found.name);
        let workload = match old {
            Some(old) if !self.has_work_flags() => {
                let flags = found.given.clone().over(stored_flags(old, file)?.without_choice());
                Workload::find(self.name.as_deref(), flags, &self.here)?
            }
            _ => found,
        };
        self.with_build(workload, old, action)
    }

    pub fn as_it_was_set(
        &self,
        name: &str,
        file: &BudgetFile,
        action: &Action,
    ) -> Result<BudgetedWorkload> {
        let old = file.get(name).context("it has no budget")?;
        let given = WorkloadSpec { case: None, ..self.flags.clone() };
        let flags = given.relative_to(&self.here).over(stored_flags(old, file)?);
        // A case's budget is named by its workload, and then by the case.
        let own_name = flags.case.as_ref().and_then(|it| name.strip_suffix(it)?.strip_suffix(' '));
        let by_name = Some(own_name.unwrap_or(name)).filter(|_| flags.choices() == 0);
        let workload = Workload::find(by_name, flags, file.folder()).with_context(|| {
            format!("it cannot be rebuilt; if it is gone, remove it from {}", file.path.display())
        })?;
        self.with_build(Workload { name: name.to_owned(), ..workload }, Some(old), action)
    }

    fn has_work_flags(&self) -> bool {
        !self.flags.work_flags(&self.here).is_empty()
    }

    fn with_build(
        &self,
        mut workload: Workload,
        old: Option<&Budget>,
        action: &Action,
    ) -> Result<BudgetedWorkload> {
        let mut caveats = Vec::new();
        workload.build_variables.clone_from(&self.build_variables);
        let moves = matches!(action, Action::Accept(_)) && !self.build_variables.is_empty();
        if let Some(old) = old.filter(|old| old.rustflags.is_some() && !moves) {
            let ignored = (self.build_variables.iter())
                .filter(|(name, value)| old.environment.get(*name) != Some(value));
            let ignored = Vec::from_iter(ignored.map(|(name, _)| name.as_str())).join(", ");
            caveats.extend((!ignored.is_empty()).then(|| {
                let message = format!(
                    "This is built as the budget was set, so the present value of {ignored} is not \
                     used. `twinprof budget accept` moves the budget to it."
                );
                Caveat::Noted(Note::new("built_as_set", message))
            }));
            workload.build_variables.clone_from(&old.environment);
        }

        let backend = match self.backend.or(old.map(|old| old.backend)) {
            Some(name) => backends::named(name.0)?,
            None => (backends::ALL.iter().copied())
                .find(|each| each.counts_instructions() && each.accepts(&workload).is_ok())
                .context("no back end can count this workload")?,
        };
        let name = backend.name();
        ensure!(backend.counts_instructions(), "{name} has no exact counts; leave out --backend");
        backend.accepts(&workload)?;
        backend.is_available(&workload, &Settings::default())?;

        let rustc = match workload.cargo_target() {
            Some(target) => Toolchain::of(target.folder())?.version,
            None => NO_COMPILER.to_owned(),
        };
        let (given, folder) = (&workload.given, &workload.project_folder);
        let options = format!("{} {}", given.other_flags(folder), given.work_flags(folder));
        let build = Budget {
            rustc,
            backend: name,
            flags: workload.work_flags(),
            options: options.trim().to_owned(),
            rustflags: Some(backend.recipe(&workload)?.rustflags),
            environment: workload.build_variables.clone(),
            ..Budget::default()
        };
        Ok(BudgetedWorkload { workload, backend, build, caveats })
    }
}

/// Format 1 kept only the flags that change the work, and without quotes.
pub fn stored_flags(budget: &Budget, file: &BudgetFile) -> Result<WorkloadSpec> {
    let flags = if budget.rustflags.is_some() { &budget.options } else { &budget.flags };
    let flags = WorkloadSpec::from_flags(flags)
        .with_context(|| format!("cannot use {}", file.path.display()))?;
    Ok(flags.relative_to(file.folder()))
}

impl BudgetedWorkload {
    /// What an advised command needs, to mean this workload and no other.
    pub fn workload_flag(&self, file: &BudgetFile) -> String {
        let name = &self.workload.name;
        let has_others = file.names().any(|other| other != name);
        if has_others { format!(" -w {}", shell_word(name)) } else { String::new() }
    }

    /// cargo's configuration belongs to the source, so its rustflags are used as they are now.
    pub fn other_rustflags(&self, old: &Budget) -> Option<Caveat> {
        let shown = |flags: &Option<Vec<String>>| match flags.as_deref() {
            None | Some([]) => "none".to_owned(),
            Some(flags) => format!("`{}`", flags.join(" ")),
        };
        let (before, now) = (shown(&old.rustflags), shown(&self.build.rustflags));
        let (code, cause) = match &old.rustflags {
            None => ("rustflags_not_recorded", "This budget did not record its rustflags".into()),
            _ if before == now => return None,
            _ => {
                ("different_rustflags", format!("This budget was set with the rustflags {before}"))
            }
        };
        let message = format!(
            "{cause}, and this build has {now}: a change may come from them. `twinprof budget \
             accept -w {} --why TEXT` records these.",
            shell_word(&self.workload.name)
        );
        Some(Caveat::Noted(Note::new(code, message)))
    }
}

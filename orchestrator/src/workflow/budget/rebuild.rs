//! Works out which budgets a command means, and how to build each as it was set.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result};
use twinprof_measure::capture::backend::{Backend, Role};
use twinprof_measure::project::budget_file::BudgetFile;
use twinprof_measure::project::config::Config;
use twinprof_measure::project::recipe::Platform;
use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_measure::project::toolchain::Toolchain;
use twinprof_measure::project::workload::{Workload, is_chosen, manifest_folder};
use twinprof_model::profile::{BackendName, Budget, Caveat, CaveatKind, DOWNLOAD, Metric};
use twinprof_model::system::failure::Failure;
use twinprof_model::system::text::shell_word;

use crate::workflow::choice::{BackendChoice, one_backend};
use crate::workflow::prepare::Share;

/// Stands for the compiler of a module that was built elsewhere.
const NO_COMPILER: &str = "none";

pub enum Action {
    /// It holds parts of the names of functions that get a ceiling of their own.
    Set(Vec<String>),
    Check,
    Tighten,
    /// It holds the reason.
    Accept(String),
}

/// What the command line and the environment say.
pub struct Wanted {
    pub name: Option<String>,
    pub flags: WorkloadSpec,
    pub backend: Option<BackendName>,
    /// The pattern of `--benches`, which may be empty.
    pub benches: Option<String>,
    pub share: Share,
    pub build_variables: BTreeMap<String, String>,
    pub here: PathBuf,
}

/// One workload, as it is about to be built.
#[derive(Clone)]
pub struct BudgetedWorkload {
    pub workload: Workload,
    pub backend: &'static dyn Backend,
    /// The back end of the native ceilings, where the budget's own is another.
    pub native: Option<&'static dyn Backend>,
    /// A budget that says how, and has no counts yet.
    pub build: Budget,
    pub caveats: Vec<Caveat>,
}

/// Each budget's name, with its workload or why that cannot be built.
pub type Subjects = Vec<(String, Result<BudgetedWorkload, Failure>)>;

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
            (_, Some(name)) => file.names().find(|known| *known == name),
            (Action::Accept(_), None) if is_bare && file.names().count() == 1 => {
                file.names().next()
            }
            _ => None,
        };
        name.filter(|name| !self.workload().is_ok_and(|found| found.name == **name)).cloned()
    }

    /// Lists the budgets, the default workload's first. `None` if one workload is meant, or there is no budget.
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
                let flags = found.given.clone().over(stored_keys(old, file)?.without_choice());
                Workload::find(self.name.as_deref(), flags, &self.here)?
            }
            _ => found,
        };
        self.with_build(workload, old, action)
    }

    /// Resolves each budget's workload as it was set. The cases of one suite share that work.
    pub fn as_they_were_set<'n>(
        &self,
        names: impl IntoIterator<Item = &'n str>,
        file: &BudgetFile,
        action: &Action,
    ) -> Subjects {
        let mut suites = HashMap::<String, Result<BudgetedWorkload, Failure>>::new();
        let mut resolve = |name: &str| {
            let old = file.get(name).context("it has no budget")?;
            let given = WorkloadSpec { case: None, ..self.flags.clone() }.relative_to(&self.here);
            let mut flags = given.over(stored_keys(old, file)?);
            let Some(case) = flags.case.take() else {
                return self.resolve(name, flags, old, file, action);
            };
            let iterations = flags.iterations.take().map(Into::into);
            // A case's budget is named by its workload, and then by the case.
            let bench =
                name.strip_suffix(&*case).and_then(|start| start.strip_suffix(' ')).unwrap_or(name);
            let how = (
                old.backend,
                &old.environment,
                old.rustflags.is_some(),
                old.given.is_some(),
                old.native.is_some(),
            );
            let suite = suites.entry(format!("{bench} {flags:?} {how:?}"));
            let suite = suite.or_insert_with(|| Ok(self.resolve(bench, flags, old, file, action)?));
            let mut subject = suite.clone()?.with_case(&case, iterations)?;
            subject.workload.name = name.to_owned();
            Ok(subject)
        };
        names
            .into_iter()
            .map(|name| (name.to_owned(), resolve(name).map_err(Failure::from)))
            .collect()
    }

    fn resolve(
        &self,
        name: &str,
        flags: WorkloadSpec,
        old: &Budget,
        file: &BudgetFile,
        action: &Action,
    ) -> Result<BudgetedWorkload> {
        let by_name = Some(name).filter(|_| flags.choices() == 0);
        let mut workload = Workload::find(by_name, flags, file.folder()).with_context(|| {
            format!("it cannot be rebuilt; if it is gone, remove it from {}", file.path.display())
        })?;
        workload.name = name.to_owned();
        self.with_build(workload, Some(old), action)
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
        workload.build.variables.clone_from(&self.build_variables);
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
                CaveatKind::BuiltAsSet.says(message)
            }));
            workload.build.variables.clone_from(&old.environment);
        }

        if old.is_some_and(|old| old.given.is_none())
            && matches!(action, Action::Check | Action::Tighten)
        {
            workload.as_for_an_older_budget();
        }
        let backend =
            one_backend(self.backend.or(old.map(|old| old.backend)), Role::Counting, &workload)?;
        let name = backend.name();
        let is_host = |backend: &&dyn Backend| backend.capabilities().platform == Platform::Host;
        let wants_native = match old {
            Some(old) if old.native.is_some() => true,
            _ => matches!(action, Action::Set(_)) && self.backend.is_none(),
        };
        let mut native = BackendChoice::Both.members().into_iter().find(is_host);
        native.take_if(|native| {
            !wants_native || is_host(&backend) || native.accepts(&workload).is_err()
        });
        let rustc = match workload.cargo_target() {
            Some(target) => Toolchain::of(target.folder())?.version,
            None => NO_COMPILER.to_owned(),
        };
        let build = Budget {
            rustc,
            backend: name,
            flags: workload.work_flags(),
            given: Some(workload.given.to_keys(&workload.project_folder)?),
            rustflags: Some(backend.recipe(&workload)?.rustflags),
            environment: workload.build.variables.clone(),
            ..Budget::default()
        };
        Ok(BudgetedWorkload { workload, backend, native, build, caveats })
    }
}

/// Returns what a budget was set with. Format 2 kept that as flags, and format 1 only those that change the work.
pub fn stored_keys(budget: &Budget, file: &BudgetFile) -> Result<WorkloadSpec> {
    let keys = match &budget.given {
        Some(keys) => serde_json::from_value(keys.clone().into()).map_err(Into::into),
        None if budget.rustflags.is_some() => WorkloadSpec::from_flags(&budget.options),
        None => WorkloadSpec::from_flags(&budget.flags),
    };
    let flags = keys.with_context(|| format!("cannot use {}", file.path.display()))?;
    Ok(flags.relative_to(file.folder()))
}

impl BudgetedWorkload {
    /// Narrows a suite to one case. Its iterations are stored, so that every check does the same work.
    pub fn with_case(&self, case: &str, iterations: Option<u64>) -> Result<Self> {
        let workload = self.workload.with_case(case, iterations);
        let given = Some(workload.given.to_keys(&workload.project_folder)?);
        let build = Budget { flags: workload.work_flags(), given, ..self.build.clone() };
        Ok(Self { workload, build, caveats: self.caveats.clone(), ..*self })
    }

    /// Whether `set` would add ceilings to a budget that is there.
    pub fn would_extend(&self, old: &Budget) -> bool {
        let can_add_native = self.native.is_some_and(|native| native.can_count().is_ok());
        let lacks_copies = old.backend != BackendName::NATIVE
            && !old.ceilings.contains_key(&*Metric::COPIED_BYTES.name);
        old.given.is_none()
            || lacks_copies
            || self.lacks_download(old)
            || old.native.is_none() && can_add_native
    }

    pub fn lacks_download(&self, old: &Budget) -> bool {
        self.workload.script().is_some() && !old.ceilings.contains_key(DOWNLOAD)
    }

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
        let (kind, cause) = match &old.rustflags {
            None => (
                CaveatKind::RustflagsNotRecorded,
                "This budget did not record its rustflags".into(),
            ),
            _ if before == now => return None,
            _ => (
                CaveatKind::DifferentRustflags,
                format!("This budget was set with the rustflags {before}"),
            ),
        };
        let message = format!(
            "{cause}, and this build has {now}: a change may come from them. `twinprof budget \
             accept -w {} --why TEXT` records these.",
            shell_word(&self.workload.name)
        );
        Some(kind.says(message))
    }
}

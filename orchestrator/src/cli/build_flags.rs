//! The flags that choose a workload, and say how to build and run it.

use anyhow::Result;
use twinprof_measure::project::cargo;
use twinprof_measure::project::config::{Config, saving};
use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_measure::project::workload::Workload;
use twinprof_model::system::text::shell_word;
use twinprof_model::system::{interrupt, say};

use crate::workflow::choice;
use crate::workflow::prepare::{Partition, find_suites};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "What to build")]
pub struct BuildFlags {
    /// A workload of twinprof.toml, or the name of a package or a target
    #[arg(short, long, group = "choice")]
    pub workload: Option<String>,
    /// Write these flags to twinprof.toml as a workload, which -w NAME then stands for
    #[arg(long, value_name = "NAME", value_parser = super::some_text)]
    save: Option<String>,
    /// Print the compiler's warnings, and not only their number
    #[arg(long)]
    show_warnings: bool,
    #[command(flatten)]
    pub spec: WorkloadSpec,
}

#[derive(clap::Args)]
pub struct BenchesFlag {
    /// Take each case of the suites by itself, or each that matches
    #[arg(long, value_name = "PATTERN", num_args = 0..=1, require_equals = true, default_missing_value = "", conflicts_with = "case")]
    pub benches: Option<String>,
}

#[derive(clap::Args)]
pub struct PartitionFlag {
    /// Take only part K of N, for one job of a CI matrix; a case stays in its part as others come and go
    #[arg(long, value_name = "K/N")]
    pub partition: Option<Partition>,
}

/// Returns the `record` command to suggest for a workload, without its flags.
pub fn record_command(workload: &Workload) -> String {
    format!("record {}", choice::word_for(workload))
}

/// Spells `--benches` after a space, or nothing if the command does not go by case.
pub fn benches_flag(pattern: Option<&str>) -> String {
    match pattern {
        None => String::new(),
        Some("") => " --benches".to_owned(),
        Some(pattern) => format!(" --benches={}", shell_word(pattern)),
    }
}

impl BuildFlags {
    /// Each command that builds calls this or [`Self::apply_by_case`], once.
    pub fn apply(&self) -> Result<()> {
        self.apply_with(None)
    }

    /// Takes the pattern of a command that can go by case, and returns it, or else the one that
    /// was saved with the workload.
    pub fn apply_by_case(&mut self, pattern: Option<String>) -> Result<Option<String>> {
        self.apply_with(pattern.clone())?;
        let saved = self.configured()?.filter(|configured| configured.benches.is_some());
        let Some(saved) = saved else { return Ok(pattern) };
        // It may stand for several suites, each of which has its own name.
        (self.workload, self.spec) = (None, self.spec.clone().over(saved));
        let saved_pattern = self.spec.benches.take();
        Ok(pattern.filter(|given| !given.is_empty()).or(saved_pattern))
    }

    fn apply_with(&self, benches: Option<String>) -> Result<()> {
        cargo::show_warnings(self.show_warnings);
        interrupt::watch()?;
        let Some(name) = &self.save else { return Ok(()) };
        let here = std::env::current_dir()?;
        let mut spec = WorkloadSpec { benches, ..self.spec.clone() }.relative_to(&here);
        if let Some(configured) = self.configured()? {
            spec = spec.over(configured);
        }
        // The workload is found first, so that a mistyped one is never saved. The table then names
        // it, since the folder that it is found from may be another next time.
        if spec.benches.is_none() {
            let found = Workload::find(self.workload.as_deref(), self.spec.clone(), &here);
            spec = found?.named_in(spec);
        } else {
            find_suites(None, &WorkloadSpec { benches: None, ..spec.clone() }, &here)?;
        }
        let file = saving::save(name, &spec, &here)?;
        say(format_args!(
            "Saved in {}: -w {} stands for these flags.",
            file.display(),
            shell_word(name)
        ));
        Ok(())
    }

    /// Returns the table of twinprof.toml that `-w` names.
    fn configured(&self) -> Result<Option<WorkloadSpec>> {
        let Some(name) = &self.workload else { return Ok(None) };
        let config = Config::find(&std::env::current_dir()?)?;
        Ok(config.workloads.get(name).map(|spec| spec.clone().relative_to(&config.folder)))
    }

    pub fn is_saved(&self) -> bool {
        self.save.is_some()
    }

    pub fn with_case(mut self, case: Option<String>) -> Self {
        self.spec.case = case;
        self
    }

    /// Narrows the flags to one case of a suite. A bench's name starts with its package's if another
    /// package has one of that name.
    pub fn of_case(&self, bench: &str, case: Option<String>) -> Self {
        let mut flags = self.clone().with_case(case);
        if flags.workload.is_none() {
            let (package, bench) = bench
                .split_once('/')
                .map_or((None, bench), |(package, bench)| (Some(package.to_owned()), bench));
            flags.spec.package = package.or(flags.spec.package);
            flags.spec.bench = Some(bench.to_owned());
        }
        flags
    }

    /// Spells the flags, each after a space, to end a command that is suggested next.
    pub fn as_typed(&self) -> Result<String> {
        let here = std::env::current_dir()?;
        let spec = self.spec.clone().relative_to(&here);
        let workload = self.workload.iter().map(|name| format!("-w {}", shell_word(name)));
        let engines = spec.engines.given();
        let engines =
            engines.map(|(option, value)| format!("--{} {}", option.name, shell_word(value)));
        let parts =
            workload.chain(engines).chain([spec.other_flags(&here), spec.work_flags(&here)]);
        Ok(parts.filter(|part| !part.is_empty()).map(|part| format!(" {part}")).collect())
    }

    /// Spells those of a stored `record` command, or nothing if that cannot be read.
    pub fn recorded_in(command: &[String]) -> String {
        let words = ["twinprof"].into_iter().chain(command.iter().map(String::as_str));
        match <super::Cli as clap::Parser>::try_parse_from(words).map(|cli| cli.command) {
            Ok(Some(super::Command::Record(flags))) => flags.build.as_typed().unwrap_or_default(),
            _ => String::new(),
        }
    }

    pub fn workload(self) -> Result<Workload> {
        Workload::find(self.workload.as_deref(), self.spec, &std::env::current_dir()?)
    }
}

//! `twinprof size`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use twinprof_analysis::render::{SizeList, SizePage};
use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_measure::project::workload::WorkloadKind;
use twinprof_model::system::text::shell_word;

use super::backend_flags;
use super::build_flags::BuildFlags;
use super::view_flags::FormatFlag;
use crate::workflow::choice::BackendChoice;
use crate::workflow::size::{Request, find_subject, of_build, of_path};

/// Show whose bytes a module or a program is made of, and which of them never ran
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof size --backend wasm --against main")]
pub struct Flags {
    /// A .wasm file, a program, or a package's folder [default: the package's cdylib, or else the workload]
    #[arg(conflicts_with_all = ["choice", "backend", "lib"])]
    file: Option<PathBuf>,
    /// The package's cdylib, and never a workload
    #[arg(long, conflicts_with = "choice")]
    lib: bool,
    /// Which builds; both is native and wasm
    #[arg(long, default_value = "both", value_parser = backend_flags::choice())]
    backend: BackendChoice,
    /// Show the difference from this revision, file or package
    #[arg(long, value_name = "REV|FILE|DIR")]
    against: Option<String>,
    /// One list, in place of the overview
    #[arg(long, value_enum)]
    by: Option<SizeList>,
    /// Show the shortest way from an export to this crate, function or piece of data
    #[arg(long, value_name = "NAME", conflicts_with_all = ["by", "against"], value_parser = super::some_text)]
    why: Option<String>,
    /// Count inlined functions as the function that they were inlined into
    #[arg(long)]
    no_inline: bool,
    /// How many rows to list; 0 is all [default: 15 with --by, else 5, and all in JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Keep the file that is measured
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run(mut flags: Flags) -> Result<()> {
    if let [before, after] = &flags.build.spec.pkg[..] {
        (flags.against, flags.file) = (Some(before.display().to_string()), Some(after.clone()));
        flags.build.spec.pkg.clear();
    }
    if flags.build.is_saved() && flags.file.is_none() {
        let BuildFlags { workload, spec, .. } = &mut flags.build;
        let subject =
            find_subject(workload.as_deref(), spec.clone(), flags.lib, &std::env::current_dir()?)?;
        spec.library = matches!(subject.measured.kind, WorkloadKind::Library(_));
    }
    flags.build.apply()?;
    let request = Request {
        backends: flags.backend,
        against: flags.against.as_deref(),
        why: flags.why.as_deref(),
        physical_only: flags.no_inline,
        output: flags.output.as_deref(),
    };
    let (typed, BuildFlags { workload, spec, .. }) = (flags.build.as_typed()?, flags.build);
    let (all, can_tune) = if let Some(file) = &flags.file {
        let namespace = spec.namespace.clone();
        ensure!(
            spec == WorkloadSpec { namespace, ..WorkloadSpec::default() },
            "a file is measured as it is, and takes only --ns. To run it or wasm-opt on it, use --module or --pkg"
        );
        (vec![of_path(&request, file, &spec.namespace)?], false)
    } else {
        let subject =
            find_subject(workload.as_deref(), spec, flags.lib, &std::env::current_dir()?)?;
        let can_tune = subject.runs_it.as_ref().is_some_and(|it| it.cargo_target().is_some());
        (of_build(&request, subject)?, can_tune)
    };
    let file =
        flags.file.map_or(typed.clone(), |it| format!(" {}", shell_word(&it.to_string_lossy())));
    let closer =
        (flags.by.is_none() && flags.why.is_none()).then(|| format!("size{file} --by function"));
    let next = can_tune.then(|| format!("twinprof tune --goal size{typed}"));
    flags.format.print(
        &SizePage { all, list: flags.by, top: flags.top, next },
        closer.as_deref().as_slice(),
    )
}

//! The flags that choose what to look at.

use anyhow::Result;
use twinprof_analysis::analysis::{Scope, View};
use twinprof_analysis::render::{Format, Page};
use twinprof_measure::project::config::Config;
use twinprof_model::profile::Selection;
use twinprof_model::profile::names::Generics;
use twinprof_model::system::terminal::Look;
use twinprof_model::system::text::shell_word;

use crate::workflow::choice::BackendChoice;
use crate::workflow::open::Part;

/// As many as leave room for the rest on one screen.
pub const DEFAULT_TOP: usize = 15;
/// The same, where there are several tables.
const BRIEF_TOP: usize = 6;

#[derive(Default, clap::Args)]
pub struct ViewFlags {
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    pub output: OutputFlags,
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "What to show")]
pub struct ScopeFlags {
    /// A crate or module that is the library; may be repeated [default: as recorded]
    #[arg(long, value_name = "NS", value_parser = clap::builder::NonEmptyStringValueParser::new(), value_delimiter = ',', conflicts_with_all = ["all", "raw"])]
    ns: Vec<String>,
    /// List every function, not only the library's
    #[arg(long)]
    all: bool,
    /// List every function, named as the file has it
    #[arg(long)]
    raw: bool,
    /// Keep generic arguments in names, where the symbols have them
    #[arg(long)]
    generics: bool,
    /// Count inlined functions as the function that they were inlined into
    #[arg(long)]
    no_inline: bool,
    #[command(flatten)]
    pub part: PartFlags,
    /// cpu, instructions, calls, copied_bytes, cache_misses and branch_misses (simulated), alloc_objects, alloc_space, inuse_space, peak_space, fuel, or a file's own
    #[arg(long)]
    metric: Option<String>,
}

#[derive(Default, clap::Args)]
pub struct OutputFlags {
    /// How many functions to list; 0 is all [default: as fit a screen, and all in JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    pub format: FormatFlag,
}

#[derive(Clone, Copy, Default, clap::Args)]
pub struct FormatFlag {
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

impl FormatFlag {
    /// Text ends with the commands `next`, each given without `twinprof`, unless the page has its own.
    pub fn print(self, page: &(impl Page + ?Sized), next: &[&str]) -> Result<()> {
        let next = Vec::from_iter(next.iter().map(|command| format!("twinprof {command}")));
        super::print(&page.render_for(self.format, Look::of_stdout(), &next))
    }
}

#[derive(Default, clap::Args)]
pub struct PartFlags {
    /// Which back ends of a named capture
    #[arg(long, default_value = "all", value_parser = super::backend_flags::choice())]
    backend: BackendChoice,
    /// Only what ran in this `twinprof_shim::phase`
    #[arg(long)]
    phase: Option<String>,
    /// Only what ran on threads of this name, or on `main`
    #[arg(long)]
    thread: Option<String>,
}

impl PartFlags {
    pub fn part(&self) -> Part {
        let selection = Selection { phase: self.phase.clone(), thread: self.thread.clone() };
        Part { backends: self.backend, selection }
    }
}

impl From<OutputFlags> for ViewFlags {
    fn from(output: OutputFlags) -> Self {
        Self { output, ..Self::default() }
    }
}

impl ViewFlags {
    pub fn view(&self) -> Result<View> {
        let default_top = if self.output.format.format == Format::Json { 0 } else { DEFAULT_TOP };
        self.scope.view(self.output.top.unwrap_or(default_top))
    }

    /// Whether text, at its usual length, should make room for so many tables.
    pub fn is_brief(&self, tables: usize) -> bool {
        tables > 1 && self.output.top.is_none() && self.output.format.format == Format::Text
    }

    pub fn view_of(&self, tables: usize) -> Result<View> {
        if self.is_brief(tables) { self.scope.view(BRIEF_TOP) } else { self.view() }
    }

    pub fn part(&self) -> Part {
        self.scope.part.part()
    }

    /// Spells what is looked at, each flag after a space, so that a suggested command finds the
    /// same functions.
    pub fn as_typed(&self) -> String {
        let ScopeFlags { ns, all, raw, generics, no_inline, part, metric } = &self.scope;
        let switches =
            [(all, "all"), (raw, "raw"), (generics, "generics"), (no_inline, "no-inline")];
        let switches = switches.into_iter().filter(|(is_on, _)| **is_on);
        let values = [
            ("ns", (!ns.is_empty()).then(|| ns.join(","))),
            ("backend", (part.backend != BackendChoice::All).then(|| part.backend.word().into())),
            ("phase", part.phase.clone()),
            ("thread", part.thread.clone()),
            ("metric", metric.clone()),
        ];
        let values = values
            .into_iter()
            .filter_map(|(flag, value)| Some(format!(" --{flag} {}", shell_word(&value?))));
        switches.map(|(_, flag)| format!(" --{flag}")).chain(values).collect()
    }
}

impl ScopeFlags {
    /// A `top` of 0 is no limit.
    pub fn view(&self, top: usize) -> Result<View> {
        let scope = match &self.ns[..] {
            _ if self.raw => Scope::Raw,
            _ if self.all => Scope::All,
            [] => Scope::Recorded,
            modules => Scope::Namespace(modules.to_vec()),
        };
        Ok(View {
            scope,
            generics: if self.generics { Generics::Keep } else { Generics::Drop },
            physical_only: self.no_inline,
            metric: self.metric.clone(),
            top: Some(top).filter(|&top| top > 0),
            buckets: Config::find(&std::env::current_dir()?)?.buckets,
        })
    }
}

//! `twinprof completions`.

use anyhow::Result;
use clap_complete::Shell;

/// Print the script by which a shell completes twinprof's commands and flags
#[derive(clap::Args)]
#[command(
    after_help = "Example: twinprof completions bash > ~/.local/share/bash-completion/completions/twinprof"
)]
pub struct Flags {
    /// The shell [default: the one that $SHELL names]
    shell: Option<Shell>,
}

pub fn run(flags: Flags, twinprof: clap::Command) -> Result<()> {
    let shown = twinprof.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command =
        clap::Command::new("twinprof").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(
        flags.shell.or_else(Shell::from_env).unwrap_or(Shell::Bash),
        &mut command,
        "twinprof",
        &mut script,
    );
    super::print(&String::from_utf8(script)?)
}

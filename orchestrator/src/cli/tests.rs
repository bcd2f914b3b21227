use clap::error::ErrorKind;
use twinprof_measure::project::spec::WorkloadSpec;

use super::*;

#[test]
fn the_flags_are_consistent() {
    crate::backends::declare_options();
    Cli::command().debug_assert();
}

#[test]
fn every_command_has_an_example_that_parses() {
    crate::backends::declare_options();
    for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        let help = command.get_after_help().unwrap().to_string();
        let example = help.strip_prefix("Example: ").unwrap().split(['"', '>']).next().unwrap();
        let quoted = help.contains('"').then_some("text");
        assert!(Cli::try_parse_from(example.split_whitespace().chain(quoted)).is_ok(), "{help}");
    }
}

#[test]
fn the_help_has_each_command_once_with_an_example_that_parses() {
    crate::backends::declare_options();
    let examples = help::QUESTIONS.iter().flat_map(|question| question.commands).map(|it| it.0);
    let mut listed = Vec::new();
    for example in examples {
        let words = ["twinprof"].into_iter().chain(example.split(' '));
        assert!(Cli::try_parse_from(words).is_ok(), "{example}");
        listed.extend(example.split(' ').next());
    }
    let cli = Cli::command();
    let shown = cli.get_subcommands().filter(|command| !command.is_hide_set());
    let mut all = Vec::from_iter(shown.map(|command| command.get_name()));
    all.sort_unstable();
    listed.sort_unstable();
    assert_eq!(listed, all);
}

/// Errors advise these flags whatever the command was.
#[test]
fn every_command_that_runs_a_workload_takes_every_flag_for_that() {
    crate::backends::declare_options();
    let spec = <WorkloadSpec as clap::Args>::augment_args(clap::Command::new("spec"));
    let cli = Cli::command();
    let find = |name| cli.find_subcommand(name).unwrap();
    for command in ["record", "ab", "benches", "bisect", "size", "tune", "scale", "resources"]
        .map(find)
        .into_iter()
        .chain(find("budget").get_subcommands())
    {
        for flag in spec.get_arguments() {
            assert!(command.get_arguments().any(|own| own == flag), "{command} lacks {flag}");
        }
    }
}

/// The program's messages, each on one line.
fn messages() -> Vec<String> {
    let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut messages = Vec::new();
    for file in twinprof_measure::project::files_in(source) {
        let is_test =
            file.iter().any(|part| part == "tests" || part == "tests.rs" || part == "benches");
        let text = std::fs::read_to_string(&file).unwrap_or_default();
        let code = text.split("#[cfg(test)]\nmod tests {").next().filter(|_| !is_test);
        let lines = code.unwrap_or_default().lines().map(str::trim);
        let code = Vec::from_iter(lines.filter(|line| !line.starts_with("//"))).join("\n");
        messages.extend(code.replace("\\\n", "").lines().map(str::to_owned));
    }
    messages
}

#[test]
fn every_command_that_a_message_advises_is_accepted() {
    crate::backends::declare_options();
    let messages = messages();
    let advice = messages.iter().flat_map(|message| message.split("`twinprof ").skip(1));
    let advice = Vec::from_iter(advice.filter_map(|rest| rest.split('`').next()));
    assert!(advice.len() > 20);
    for command in advice {
        // What is filled in at run time stands for a value, unless it is joined to a word.
        let words = command.split_whitespace().map(|word| match word.split_once('{') {
            Some(("", _)) => "wasm",
            Some((start, _)) => start,
            None => word,
        });
        let refusal = Cli::try_parse_from(["twinprof"].into_iter().chain(words)).err();
        // A message may name a command without its arguments.
        let is_incomplete = [
            ErrorKind::MissingRequiredArgument,
            ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand,
        ];
        let refusal = refusal.filter(|error| !is_incomplete.contains(&error.kind()));
        assert!(refusal.is_none(), "twinprof {command}: {}", refusal.unwrap());
    }
}

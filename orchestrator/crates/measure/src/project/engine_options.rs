//! The options that belong to one back end. Each back end declares its own, and they become flags
//! and keys of twinprof.toml here, so that nothing else has to know their names.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgMatches, Command};
use serde::{Deserialize, Serialize};

static DECLARED: OnceLock<Vec<&'static EngineOption>> = OnceLock::new();

pub struct EngineOption {
    /// The option's flag without its dashes, which is also its key in twinprof.toml.
    pub name: &'static str,
    pub help: &'static str,
    pub value: OptionValue,
    /// Only `record` takes it. Every other option is part of a workload.
    pub is_for_recording: bool,
}

pub enum OptionValue {
    /// One of these words, each with its help.
    Choice(&'static [(&'static str, &'static str)]),
    /// A path, or a name to look up on the PATH.
    Program,
    Number(u32, u32),
    /// A file that is written together with the capture.
    OutputFile,
}

/// The values that the user gave, by the names of their options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EngineOptions<const FOR_RECORDING: bool = false>(BTreeMap<String, String>);

pub type RecordingOptions = EngineOptions<true>;

/// Registers the options of all back ends globally, since clap builds its flags without any state.
pub fn declare(options: impl Iterator<Item = &'static EngineOption>) {
    DECLARED.get_or_init(|| options.collect());
}

impl<const FOR_RECORDING: bool> EngineOptions<FOR_RECORDING> {
    pub fn declared() -> impl Iterator<Item = &'static EngineOption> {
        let options = DECLARED.get().into_iter().flatten().copied();
        options.filter(|option| option.is_for_recording == FOR_RECORDING)
    }

    pub fn get(&self, option: &EngineOption) -> Option<&str> {
        self.0.get(option.name).map(String::as_str)
    }

    pub fn given(&self) -> impl Iterator<Item = (&'static EngineOption, &str)> {
        Self::declared().filter_map(|option| Some((option, self.get(option)?)))
    }

    /// Sets a value that clap has not checked.
    pub fn set(&mut self, option: &EngineOption, value: &str) -> Result<()> {
        if let OptionValue::Choice(choices) = option.value {
            let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
            ensure!(words.contains(&value), "`{}` is one of {}", option.name, words.join(", "));
        }
        self.0.insert(option.name.to_owned(), value.to_owned());
        Ok(())
    }

    /// Takes from `configured` what is not given here.
    pub fn over(self, configured: Self) -> Self {
        Self(configured.0.into_iter().chain(self.0).collect())
    }

    /// Makes the paths of programs absolute. A bare name stays, to be looked up on the PATH.
    pub fn relative_to(&mut self, folder: &Path) {
        for option in Self::declared().filter(|option| matches!(option.value, OptionValue::Program))
        {
            if let Some(path) = self.0.get_mut(option.name).filter(|path| path.contains('/')) {
                *path = super::without_dots(&folder.join(&path)).display().to_string();
            }
        }
    }
}

impl<const FOR_RECORDING: bool> clap::Args for EngineOptions<FOR_RECORDING> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::declared().map(|option| {
            let flag = Arg::new(option.name).long(option.name).help(option.help);
            let flag = flag.help_heading("For one back end");
            match option.value {
                OptionValue::Choice(choices) => {
                    let words =
                        choices.iter().map(|(word, help)| PossibleValue::new(word).help(help));
                    flag.value_name("WORD").value_parser(PossibleValuesParser::new(words))
                }
                OptionValue::Number(least, most) => {
                    let numbers =
                        clap::value_parser!(u32).range(i64::from(least)..=i64::from(most));
                    flag.value_name("N").value_parser(numbers.map(|number| number.to_string()))
                }
                OptionValue::Program => flag.value_name("PATH"),
                OptionValue::OutputFile => flag.value_name("FILE"),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const FOR_RECORDING: bool> clap::FromArgMatches for EngineOptions<FOR_RECORDING> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let value = |name: &str| Some((name.to_owned(), matches.get_one::<String>(name)?.clone()));
        Ok(Self(Self::declared().filter_map(|option| value(option.name)).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}

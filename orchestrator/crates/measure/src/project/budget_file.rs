//! twinprof-budget.toml, which holds each workload's budget.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use toml_edit::{TableLike, Value};
use twinprof_model::profile::{BackendName, Budget, CEILINGS, Counts, OutputDigest};
use twinprof_model::system::files::PendingFile;
use twinprof_model::system::text;

use super::toml_file::{self, TomlFile, set, table};

const FILE_NAME: &str = "twinprof-budget.toml";
const FORMAT: u32 = 3;
const NEW_FILE: &str = "\
# Ceilings on exact counts, for `twinprof budget check`. `tighten` lowers them, and
# `accept --why` raises them. Sizes are bytes; `counts` only serve to name the functions that grew.
format = 3
";

pub struct BudgetFile {
    pub path: PathBuf,
    budgets: IndexMap<String, Budget>,
    file: TomlFile,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(default)]
    workloads: IndexMap<String, Budget>,
}

impl BudgetFile {
    /// Reads the budget file in `folder`. Without one, there are no budgets.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let text = if path.exists() { text::read(&path)? } else { NEW_FILE.to_owned() };
        let budgets = parse(&text)
            .with_context(|| format!("cannot use {}, which is left as it is", path.display()))?;
        Ok(Self { path, budgets, file: TomlFile::from_text(text)? })
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Lists the workloads that have a budget.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.budgets.keys()
    }

    pub fn get(&self, workload: &str) -> Option<&Budget> {
        self.budgets.get(workload)
    }

    /// Returns the file as it now is, with its comments and its layout kept.
    pub fn pending(&self) -> Result<PendingFile> {
        self.file.pending(&self.path)
    }

    pub fn set(&mut self, workload: &str, budget: &Budget) -> Result<()> {
        let document = self.file.document.as_table_mut();
        set(document, "format", i64::from(FORMAT).into());
        let stored = table(table(document, "workloads")?, workload)?;
        let text = |text: &str| Some(text).filter(|text| !text.is_empty()).map(Value::from);
        let digest = |output: &OutputDigest| {
            let parts = [("bytes", number(output.bytes)?), ("fnv1a", (&output.fnv1a).into())];
            anyhow::Ok(Value::from_iter(parts))
        };
        let environment = Some(&budget.environment).filter(|variables| !variables.is_empty());
        let values = [
            ("rustc", text(&budget.rustc)),
            ("backend", text(budget.backend.0).filter(|_| budget.backend != BackendName::WASM)),
            ("flags", text(&budget.flags)),
            ("options", text(&budget.options)),
            ("given", budget.given.as_ref().map(inline_table).transpose()?),
            ("environment", environment.map(Value::from_iter)),
            ("rustflags", budget.rustflags.as_ref().map(Value::from_iter)),
            ("native", budget.native.as_ref().map(inline_table).transpose()?),
            ("output", budget.output.as_ref().map(digest).transpose()?),
            ("native-output", budget.native_output.as_ref().map(digest).transpose()?),
        ];
        for (key, value) in values {
            match value {
                Some(value) => set(stored, key, value),
                None => drop(stored.remove(key)),
            }
        }
        set_counts(table(stored, "ceilings")?, &budget.ceilings)?;
        set_counts(table(stored, "function-ceilings")?, &budget.function_ceilings)?;
        for (metric, counts) in &budget.counts {
            set_counts(table(table(stored, "counts")?, metric)?, counts)?;
        }
        Ok(())
    }
}

fn inline_table(value: &impl Serialize) -> Result<Value> {
    Ok(toml::Value::try_from(value)?.to_string().parse()?)
}

fn parse(text: &str) -> Result<IndexMap<String, Budget>> {
    #[derive(Deserialize)]
    struct Versioned {
        format: toml::Spanned<u32>,
        #[serde(default)]
        workloads: IndexMap<String, Names>,
    }
    #[derive(Deserialize)]
    struct Names {
        #[serde(default)]
        ceilings: IndexMap<toml::Spanned<String>, serde::de::IgnoredAny>,
    }
    let Versioned { format, workloads: ceilings } = toml_file::parse(text)?;
    ensure!(
        *format.get_ref() <= FORMAT,
        "line {}: it is in budget format {}, and this twinprof reads up to {FORMAT}; a newer one will open it",
        toml_file::line_at(text, format.span().start),
        format.get_ref(),
    );
    let Stored { workloads, .. } = toml_file::parse(text)?;
    for name in ceilings.values().flat_map(|budget| budget.ceilings.keys()) {
        ensure!(
            CEILINGS.contains(&&**name.get_ref()),
            "line {}: there is no ceiling `{name}`; there are: {}",
            toml_file::line_at(text, name.span().start),
            CEILINGS.join(", ")
        );
    }
    Ok(workloads)
}

/// Writes counts into a table. A line that is no longer needed stays if someone commented on it.
fn set_counts(table: &mut dyn TableLike, counts: &Counts) -> Result<()> {
    let is_commented = |key: &str| {
        let Some((key, value)) = table.get_key_value(key) else { return false };
        let around =
            [key.leaf_decor().prefix(), value.as_value().and_then(|value| value.decor().suffix())];
        around
            .into_iter()
            .flatten()
            .any(|text| text.as_str().is_some_and(|text| text.contains('#')))
    };
    let keys = table.iter().map(|(key, _)| key);
    let stale = Vec::from_iter(
        keys.filter(|key| !counts.contains_key(*key) && !is_commented(key)).map(str::to_owned),
    );
    stale.iter().for_each(|key| drop(table.remove(key)));
    counts.iter().try_for_each(|(name, count)| number(*count).map(|count| set(table, name, count)))
}

/// Spells a count with `_` between its thousands.
fn number(count: u64) -> Result<Value> {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Ok(Vec::from_iter(groups).join("_").parse()?)
}

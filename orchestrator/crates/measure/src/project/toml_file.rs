//! Reads TOML with errors by line, and edits it with the user's comments and layout kept.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use toml_edit::{DocumentMut, Item, TableLike, Value};
use twinprof_model::system::files::PendingFile;
use twinprof_model::system::{closest, text};

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| explain(text, &error))
}

/// Gives an error in `text` its line, and for an unknown key the one that may have been meant.
pub fn explain(text: &str, error: &toml::de::Error) -> anyhow::Error {
    // serde quotes the unknown key, and then each key that it knows.
    let mut quoted = error.message().split('`').skip(1).step_by(2);
    let unknown = quoted.next().filter(|_| error.message().starts_with("unknown field"));
    let meant = unknown.and_then(|unknown| closest(unknown, quoted));
    let hint = meant.map_or(String::new(), |key| format!("; did you mean `{key}`?"));
    let line = line_at(text, error.span().map_or(0, |span| span.start));
    anyhow!("line {line}: {}{hint}", error.message().trim())
}

pub fn line_at(text: &str, offset: usize) -> usize {
    text.get(..offset).unwrap_or_default().matches('\n').count() + 1
}

pub struct TomlFile {
    pub document: DocumentMut,
    original: String,
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_text(text::read(path)?).with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn from_text(original: String) -> Result<Self> {
        parse::<toml::Table>(&original)?;
        Ok(Self { document: original.parse()?, original })
    }

    /// Returns the edited text, with the file's original line endings.
    pub fn text(&self) -> String {
        let text = self.document.to_string();
        if self.original.contains("\r\n") {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text
        }
    }

    pub fn pending(&self, path: &Path) -> Result<PendingFile> {
        PendingFile::with_contents(path, &self.text())
    }
}

/// The table under `key`, made if it is missing.
pub fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = toml_edit::Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent
        .get_mut(key)
        .and_then(Item::as_table_like_mut)
        .with_context(|| format!("`{key}` is not a table"))
}

/// Sets a value, and keeps the comments around any that it replaces.
pub fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    match table.get_mut(key) {
        Some(Item::Value(old)) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        _ => drop(table.insert(key, Item::Value(value))),
    }
}

/// Adds a string to an array, laid out like the last one, unless it is there.
pub fn push(table: &mut dyn TableLike, key: &str, text: &str) -> Result<()> {
    let array = table.entry(key).or_insert(toml_edit::value(toml_edit::Array::new()));
    let array = array.as_array_mut().with_context(|| format!("`{key}` is not an array"))?;
    if array.iter().any(|value| value.as_str() == Some(text)) {
        return Ok(());
    }
    let before_last = array.iter().last().and_then(|last| last.decor().prefix()?.as_str());
    let Some(indent) =
        before_last.and_then(|prefix| Some(prefix[prefix.rfind('\n')?..].to_owned()))
    else {
        array.push(text);
        return Ok(());
    };
    // A comment after the last value stays on that value's line.
    let last = array.len() - 1;
    let mut ending = array.trailing().as_str().unwrap_or_default().to_owned();
    if let Some(decor) = array.get_mut(last).map(Value::decor_mut) {
        ending.insert_str(0, decor.suffix().and_then(|suffix| suffix.as_str()).unwrap_or_default());
        decor.set_suffix("");
    }
    let (comment, closing) = ending.split_at(ending.rfind('\n').unwrap_or(0));
    array.push_formatted(
        Value::from(text).decorated(format!("{}{indent}", comment.trim_end_matches('\r')), ""),
    );
    array.set_trailing(closing);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_grows_in_its_own_layout_with_its_comments_in_place() {
        for (before, after) in [
            ("a = [\"x\"] # note\n", "a = [\"x\", \"y\"] # note\n"),
            ("a = [\n  \"x\", # note\n]\n", "a = [\n  \"x\", # note\n  \"y\",\n]\n"),
            ("a = [\r\n\t\"x\" # note\r\n]\r\n", "a = [\r\n\t\"x\", # note\r\n\t\"y\"\r\n]\r\n"),
        ] {
            let mut file = TomlFile::from_text(before.to_owned()).unwrap();
            push(file.document.as_table_mut(), "a", "y").unwrap();
            assert_eq!(file.text(), after);
        }
    }
}

//! The write-up of the last `ab`, kept so that a pull request can show the proof that was made.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use twinprof_model::system::exchange::read_json;
use twinprof_model::system::files;

use super::captures;
use super::inputs::{WRITE_UP_MARK, is_write_up};
use super::snapshot::Snapshot;

const FORMAT: u32 = 1;
const NAMED_FILES: usize = 3;

#[derive(Serialize, Deserialize)]
struct LastTrial {
    format: u32,
    markdown: String,
    /// The working tree, if it was the second side.
    measured: Option<Snapshot>,
}

fn path() -> PathBuf {
    captures::store().with_file_name("last-ab.json")
}

pub fn store(markdown: String, measured: Option<Snapshot>) -> Result<()> {
    let markdown = format!("{markdown}\n{WRITE_UP_MARK}\n");
    let json = serde_json::to_string(&LastTrial { format: FORMAT, markdown, measured })?;
    files::write_if_changed(&path(), &json, 0o644)
}

/// Drops the stored result, so that an `ab` that ends without one does not leave an earlier one's.
pub fn forget() {
    let _ = fs::remove_file(path());
}

/// Returns the write-up, unless a file has changed since. It is about to be written to `output`.
pub fn markdown(output: &Path) -> Result<String> {
    ensure!(
        is_write_up(output) || !output.metadata().is_ok_and(|found| found.len() > 0),
        "{} holds other text, which would be lost; name a new file",
        output.display()
    );
    let last: LastTrial = read_json(&path())
        .ok()
        .context("no result of `ab` is stored here; run `twinprof ab` first")?;
    ensure!(
        last.format == FORMAT,
        "a newer twinprof stored the last `ab`; run `twinprof ab` again"
    );
    let Some(measured) = &last.measured else { return Ok(last.markdown) };
    let mut changed = measured.changed_files().context(
        "git cannot say whether files have changed since the last `ab`; run `twinprof ab` again",
    )?;
    changed.retain(|file| !is_write_up(file));
    let here = std::env::current_dir()?;
    let shown = |file: &PathBuf| super::path_from(&here, file).display().to_string();
    let changed: Vec<String> = changed.iter().map(shown).collect();
    let (named, others) = changed.split_at(changed.len().min(NAMED_FILES));
    let others = match others.len() {
        _ if named.is_empty() => return Ok(last.markdown),
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    bail!(
        "files have changed since the last `ab`, so its result may not be theirs: {}{others}. Run \
         `twinprof ab` again",
        named.join(", ")
    )
}

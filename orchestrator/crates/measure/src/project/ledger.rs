//! twinprof-ledger.jsonl: what was tried and how it went, an entry on each line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use twinprof_model::profile::{Entry, LEDGER_FORMAT};
use twinprof_model::system::files::PendingFile;
use twinprof_model::system::{say, text};

const FILE_NAME: &str = "twinprof-ledger.jsonl";

pub struct Ledger {
    pub path: PathBuf,
    pub entries: Vec<Entry>,
    text: String,
}

impl Ledger {
    /// Reads the ledger in `folder`. Without a file there, the ledger is empty.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let text = text::read_if_present(&path)?;
        let lines = (1..).zip(text.lines().map(str::trim));
        let entries = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).map(
            |(number, line)| {
                parse(line).with_context(|| {
                    format!("cannot use {}, which is left as it is: line {number}", path.display())
                })
            },
        );
        let mut entries: Vec<Entry> = entries.collect::<Result<_>>()?;
        // A merge puts one branch's entries after the other's.
        entries.sort_by(|a, b| a.date.cmp(&b.date));
        Ok(Self { path, entries, text })
    }

    /// The ledger with more entries and, if it is new, the attribute that makes it merge.
    pub fn with(&self, entries: &[Entry]) -> Result<Vec<PendingFile>> {
        let mut ledger = self.text.clone();
        for entry in entries {
            ledger = text::with_line(&ledger, &serde_json::to_string(entry)?);
        }
        let mut files = vec![PendingFile::with_contents(&self.path, &ledger)?];
        let attributes_path = self.path.with_file_name(".gitattributes");
        let attributes = text::read_if_present(&attributes_path)?;
        if !self.path.exists() && !attributes.contains(FILE_NAME) {
            say(format_args!(
                "Starting {FILE_NAME}. Commit it, and the line in .gitattributes by which it merges."
            ));
            let attributes = text::with_line(&attributes, &format!("{FILE_NAME} merge=union"));
            files.push(PendingFile::with_contents(&attributes_path, &attributes)?);
        }
        Ok(files)
    }
}

fn parse(line: &str) -> Result<Entry> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let unreadable = |error: serde_json::Error| {
        let cause = error.to_string().replace(" at line 1 ", " at ");
        anyhow!("{cause}; mend the entry, or start the line with # to make it a comment")
    };
    let Versioned { format } = serde_json::from_str(line).map_err(unreadable)?;
    ensure!(
        format <= LEDGER_FORMAT,
        "it is in ledger format {format}, and this twinprof reads up to {LEDGER_FORMAT}; a newer one will open it"
    );
    serde_json::from_str(line).map_err(unreadable)
}

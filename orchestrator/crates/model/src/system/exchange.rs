//! Passes a request to a process of ours, and its reply back, as two JSON files.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::scratch::Scratch;

pub struct Exchange {
    pub scratch: Scratch,
}

impl Exchange {
    pub fn new(request: &impl Serialize) -> Result<Self> {
        let exchange = Self { scratch: Scratch::new()? };
        write_json(&exchange.paths()[0], request)?;
        Ok(exchange)
    }

    /// Returns the paths of the request and the reply, to give to the process.
    pub fn paths(&self) -> [PathBuf; 2] {
        ["request.json", "reply.json"].map(|name| self.scratch.file(name))
    }

    pub fn reply<T: DeserializeOwned>(&self) -> Result<T> {
        read_json(&self.paths()[1])
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(serde_json::from_reader(BufReader::new(file))?)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    fs::write(path, serde_json::to_vec(value)?)
        .with_context(|| format!("cannot write {}; free some space or set TMPDIR", path.display()))
}

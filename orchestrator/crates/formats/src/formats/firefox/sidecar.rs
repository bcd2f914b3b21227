//! samply's `.syms.json`: the symbols of a profile's addresses, saved beside it.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use samply_api::debugid::DebugId;
use serde::Deserialize;

use crate::formats::input::Input;
use crate::symbols::SourceFrame;
use twinprof_model::profile::Function;

#[derive(Default, Deserialize)]
pub struct Sidecar {
    string_table: Vec<String>,
    data: Vec<Library>,
}

#[derive(Deserialize)]
struct Library {
    debug_id: String,
    symbol_table: Vec<Symbol>,
    /// An address, and its place in the symbol table.
    known_addresses: Vec<(u32, usize)>,
}

/// Its inline chain is left unread: that is one address's, stored as the whole function's.
#[derive(Deserialize)]
struct Symbol {
    symbol: usize,
}

impl Sidecar {
    /// Empty if there is none. That of `x.json.gz` is `x.json.syms.json`, packed or since unpacked.
    pub fn beside(profile: &Path) -> Result<Self> {
        let names =
            [profile.with_extension("syms.json"), profile.with_added_extension("syms.json")];
        let Some(path) = names.iter().find(|path| path.is_file()) else {
            return Ok(Self::default());
        };
        let read =
            || anyhow::Ok(serde_json::from_slice(&Input::open(File::open(path)?)?.into_bytes()?)?);
        read().with_context(|| {
            format!("its symbols in {} are damaged; replace or remove them", path.display())
        })
    }

    /// A chain for each address, empty where it has no name. `None` for another build's id.
    pub fn look_up(&self, breakpad_id: &str, addresses: &[u32]) -> Option<Vec<Vec<SourceFrame>>> {
        let id = DebugId::from_breakpad(breakpad_id).ok()?;
        let library = self.data.iter().find(|library| library.debug_id.parse().ok() == Some(id))?;
        let known: rustc_hash::FxHashMap<u32, usize> =
            library.known_addresses.iter().copied().collect();
        let frame = |address: &u32| {
            let name =
                self.string_table.get(library.symbol_table.get(*known.get(address)?)?.symbol)?;
            Some(SourceFrame { function: Function::named(name).into(), line: 0 })
        };
        Some(addresses.iter().map(|address| Vec::from_iter(frame(address))).collect())
    }
}

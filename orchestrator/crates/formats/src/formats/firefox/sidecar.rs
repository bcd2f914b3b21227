//! samply's `.syms.json`: the symbols of a profile's addresses, saved beside it.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use samply_api::debugid::DebugId;
use serde::Deserialize;
use twinprof_model::profile::Function;

use crate::formats::input::Input;
use crate::symbols::SourceFrame;

#[derive(Default, Deserialize)]
pub struct Sidecar {
    string_table: Vec<String>,
    data: Vec<Library>,
}

#[derive(Deserialize)]
struct Library {
    debug_id: String,
    symbol_table: Vec<Symbol>,
    /// Pairs of an address and its index in the symbol table.
    known_addresses: Vec<(u32, usize)>,
}

/// A function's symbol. Its inline chain is left unread, because samply stores one address's chain
/// as the whole function's.
#[derive(Deserialize)]
struct Symbol {
    symbol: usize,
}

impl Sidecar {
    /// Reads the sidecar beside a profile, or returns an empty one if there is none. The sidecar of
    /// `x.json.gz` is `x.json.syms.json`, even after the profile has been unpacked.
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

    /// Returns an inline chain for each address, empty where the address has no name. The result is
    /// `None` if no library has this id.
    pub fn look_up(&self, breakpad_id: &str, addresses: &[u32]) -> Option<Vec<Vec<SourceFrame>>> {
        let id = DebugId::from_breakpad(breakpad_id).ok()?;
        let library = self.data.iter().find(|library| library.debug_id.parse().ok() == Some(id))?;
        let known: rustc_hash::FxHashMap<u32, usize> =
            library.known_addresses.iter().copied().collect();
        let frame = |address: &u32| {
            let name =
                self.string_table.get(library.symbol_table.get(*known.get(address)?)?.symbol)?;
            Some(SourceFrame::new(Function::named(name).into(), 0))
        };
        Some(addresses.iter().map(|address| Vec::from_iter(frame(address))).collect())
    }
}

//! Names the addresses in samply's files through samply-api, which reads ELF, Mach-O and PDB.

use std::fmt;
use std::path::{Path, PathBuf};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use object::{BinaryFormat, Object, ObjectSegment};
use samply_api::Api;
use samply_api::debugid::DebugId;
use samply_api::samply_symbols::{
    CandidatePathInfo, DebugIdExt, FileAndPathHelper, FileAndPathHelperResult, FileLocation,
    LibraryInfo, MappedPath, OptionallySendFuture, SymbolManager,
};
use serde::Deserialize;
use serde_json::{Value, json};
use twinprof_model::profile::{Function, names};

use super::{NativeSymbols, SourceFrame, macho};

/// Returns each address's inline chain, innermost first, from the first candidate with this id.
///
/// If no candidate matches, the error holds one that exists but is another build.
pub fn look_up(
    breakpad_id: &str,
    candidates: &[PathBuf],
    addresses: &[u32],
) -> Result<Vec<Vec<SourceFrame>>, Option<PathBuf>> {
    let existing: Vec<PathBuf> =
        candidates.iter().filter(|path| super::is_binary(path)).cloned().collect();
    let first = existing.first().cloned().ok_or(None)?;
    // A dSYM has the same id as its program, and says more.
    let with_dsyms =
        existing.iter().flat_map(|path| macho::dsym_files(path)).chain(existing.clone());
    let stack = Vec::from_iter(addresses.iter().map(|address| [0, *address]));
    let request = json!({"memoryMap": [["", breakpad_id]], "stacks": [stack]}).to_string();
    let manager = SymbolManager::with_helper(Files(with_dsyms.collect()));
    // The files are read at once, so nothing is ever pending.
    let query = pin!(Api::new(&manager).query_api("/symbolicate/v5", &request));
    let Poll::Ready(response) = query.poll(&mut Context::from_waker(Waker::noop())) else {
        return Err(None);
    };
    let mut response: Value = serde_json::from_str(&response).map_err(|_| None)?;
    let result = response.pointer_mut("/results/0").ok_or(None)?;
    if result.get("module_errors").is_some() {
        return Err(Some(first));
    }
    let answers: Vec<Answer> =
        serde_json::from_value(result["stacks"][0].take()).map_err(|_| None)?;
    let chain =
        |answer: &Answer| answer.inlines.iter().chain([answer]).filter_map(Answer::frame).collect();
    let mut chains: Vec<Vec<SourceFrame>> = answers.iter().map(chain).collect();
    if let Some((mut symbols, base)) =
        existing.iter().find_map(|path| own_symbols(path, breakpad_id))
    {
        for (chain, address) in chains.iter_mut().zip(addresses) {
            correct(chain, &mut symbols, base.wrapping_add((*address).into()));
        }
    }
    Ok(chains)
}

/// Reads the symbols of an ELF or Mach-O file with this id, and the base of samply's addresses.
fn own_symbols(path: &Path, breakpad_id: &str) -> Option<(NativeSymbols, u64)> {
    let data = std::fs::read(path).ok()?;
    let file = object::File::parse(&*data).ok()?;
    let id = match file.format() {
        BinaryFormat::Elf => {
            file.build_id().ok()?.map(|id| DebugId::from_identifier(id, file.is_little_endian()))
        }
        BinaryFormat::MachO => Some(DebugId::from_identifier(&file.mach_uuid().ok()??, false)),
        _ => return None,
    };
    if id.is_some() && id != DebugId::from_breakpad(breakpad_id).ok() {
        return None;
    }
    let first = file.segments().find(|segment| segment.name() != Ok(Some("__PAGEZERO")))?;
    Some((NativeSymbols::new(&file, Some(path)), first.address()))
}

/// Corrects samply's names from our own symbols. samply gives merged functions one name, and drops
/// the first underscore of a C function, which is right only for Mach-O.
fn correct(chain: &mut Vec<SourceFrame>, symbols: &mut NativeSymbols, address: u64) {
    let ours = symbols.frames(address);
    if ours.last().is_some_and(|frame| frame.function.name.contains(names::ALIAS_SEPARATOR)) {
        *chain = ours;
        return;
    }
    let mut real_names = symbols.symbols_at(address);
    real_names.extend(ours.iter().map(|frame| &*frame.function.system_name));
    for frame in chain {
        let whole = format!("_{}", frame.function.name);
        if real_names.contains(&&*whole) && !real_names.contains(&&*frame.function.name) {
            std::rc::Rc::make_mut(&mut frame.function).name = whole;
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    function: Option<String>,
    file: String,
    line: u32,
    inlines: Vec<Answer>,
}

impl Answer {
    fn frame(&self) -> Option<SourceFrame> {
        let function =
            Function { file: local_path(&self.file), ..Function::named(self.function.as_ref()?) };
        Some(SourceFrame::new(function.into(), self.line))
    }
}

/// Restores a local path, since samply writes those of std and registry crates as download sources.
pub fn local_path(file: &str) -> String {
    match MappedPath::from_special_path_str(file) {
        Some(MappedPath::Git { repo, path, rev }) if repo.ends_with("rust-lang/rust") => {
            format!("/rustc/{rev}/{path}")
        }
        Some(MappedPath::Cargo { registry, crate_name, version, path }) => {
            let home = twinprof_model::system::folders::cargo_home().unwrap_or_default();
            format!("{}/registry/src/{registry}/{crate_name}-{version}/{path}", home.display())
        }
        _ => file.to_owned(),
    }
}

struct Files(Vec<PathBuf>);

#[derive(Clone)]
struct Location(PathBuf);

type Candidates = FileAndPathHelperResult<Vec<CandidatePathInfo<Location>>>;

impl FileAndPathHelper for Files {
    type F = Vec<u8>;
    type FL = Location;

    fn get_candidate_paths_for_debug_file(&self, _: &LibraryInfo) -> Candidates {
        Ok(self.0.iter().cloned().map(Location).map(CandidatePathInfo::SingleFile).collect())
    }

    fn get_candidate_paths_for_binary(&self, library: &LibraryInfo) -> Candidates {
        self.get_candidate_paths_for_debug_file(library)
    }

    fn get_dyld_shared_cache_paths(
        &self,
        _: Option<&str>,
    ) -> FileAndPathHelperResult<Vec<Location>> {
        Ok(Vec::new())
    }

    fn load_file(
        &self,
        Location(path): Location,
    ) -> Pin<Box<dyn OptionallySendFuture<Output = FileAndPathHelperResult<Vec<u8>>> + '_>> {
        Box::pin(async move {
            if super::is_binary(&path) {
                Ok(std::fs::read(path)?)
            } else {
                Err("not a binary".into())
            }
        })
    }
}

impl FileLocation for Location {
    /// On macOS the debug info stays in the object files.
    fn location_for_external_object_file(&self, object_file: &str) -> Option<Self> {
        Some(Self(object_file.into()))
    }

    fn location_for_dwo(&self, folder: &str, path: &str) -> Option<Self> {
        Some(Self(Path::new(folder).join(path)))
    }

    fn location_for_dwp(&self) -> Option<Self> {
        Some(Self(self.0.with_added_extension("dwp")))
    }

    fn location_for_dyld_subcache(&self, _: &str) -> Option<Self> {
        None
    }

    fn location_for_pdb_from_binary(&self, _: &str) -> Option<Self> {
        None
    }

    fn location_for_source_file(&self, _: &str) -> Option<Self> {
        None
    }

    fn location_for_breakpad_symindex(&self) -> Option<Self> {
        None
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

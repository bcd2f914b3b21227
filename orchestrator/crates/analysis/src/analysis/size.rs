//! Attributes a file's bytes to sections, crates, source files, functions and generic functions.

mod machinery;
mod retention;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Context;
use indexmap::IndexMap;
pub use machinery::Machinery;
use retention::Retention;
pub use retention::{OwnLine, Retained, Way};
use twinprof_model::profile::names::{self, ALIAS_SEPARATOR};
use twinprof_model::profile::{
    Anatomy, BackendName, Caveat, CaveatKind, Frame, Function, FunctionId, Home, Metric, Namespace,
    Profile, is_std_file, without_std_folder,
};
use twinprof_model::system::compressed::{Compressed, Download};

const STD: &str = "std";
const UNKNOWN_CRATE: &str = "[unknown crate]";
const UNKNOWN_FILE: &str = "[unknown file]";

/// The sizes within one file. All lists but `generics` have the largest first, or with a base the
/// most changed.
pub struct Sizes {
    /// The workload, the library or the file.
    pub name: String,
    pub backend: BackendName,
    pub revision: Option<String>,
    pub namespace: Vec<String>,
    pub total: Compressed,
    /// What a page fetches, for a library or a package on wasm.
    pub download: Option<Download>,
    pub base_download: Option<Download>,
    /// How the module is made into what ships.
    pub ships: Option<String>,
    /// The base revision that the file is compared with, and its total.
    pub base: Option<(String, Compressed)>,
    pub sections: Vec<SizeRow>,
    pub crates: Vec<SizeRow>,
    pub files: Vec<SizeRow>,
    pub functions: Vec<SizeRow>,
    /// Statics, and the data that has no name.
    pub data: Vec<SizeRow>,
    /// The functions that have several copies.
    pub generics: Vec<SizeRow>,
    pub machinery: Vec<Machinery>,
    /// The bytes by the exports that keep them. Only a core wasm module has these.
    pub retained: Vec<Retained>,
    /// Whether references were told by their values, for want of relocations.
    pub is_reach_estimated: bool,
    /// The answer to `--why`.
    pub way: Option<Way>,
    /// Each function's or datum's name and bytes, with the library's line that keeps it.
    kept_by: Vec<(String, u64, OwnLine)>,
    /// The library's lines that keep what the base lacks, with the bytes of that, largest first.
    pub blamed: Vec<(OwnLine, u64)>,
    pub has_names: bool,
    pub caveats: Vec<Caveat>,
}

#[derive(Clone, Default)]
pub struct SizeRow {
    pub name: String,
    pub bytes: u64,
    /// The row's bytes in the base, if there is a base.
    pub before: Option<u64>,
    /// Whether the function ran. Only functions have this, and only after a counted run.
    pub ran: Option<bool>,
    /// How many copies were compiled, if the row is a generic function.
    pub copies: Option<usize>,
}

/// Decides which of a chain of inlined functions is charged for its bytes.
struct Owners<'a> {
    profile: &'a Profile,
    namespace: Namespace<'a>,
    /// The strength of each function's claim to the bytes. The highest wins.
    claims: Vec<u8>,
}

impl<'a> Owners<'a> {
    fn new(profile: &'a Profile, modules: &[String], physical_only: bool) -> Self {
        let crates = profile.facts.as_ref().map_or(&[][..], |facts| &facts.build.crates);
        let namespace = Namespace::new(modules, crates);
        let claim = |Function { name, file, .. }: &Function| match () {
            () if physical_only || is_std_file(file) => 0,
            () if namespace.contains(name, file) => 2,
            () => 1,
        };
        Self { profile, claims: profile.functions().iter().map(claim).collect(), namespace }
    }

    fn is_library(&self, function: FunctionId) -> bool {
        // A file with no stated library is all the user's, but for std.
        self.claims[function.index()] >= if self.namespace.modules.is_empty() { 1 } else { 2 }
    }

    /// The innermost function of the library, or else the innermost outside std, or else the
    /// physical one.
    fn of(&self, chain: &[Frame]) -> &'a Function {
        let claim = |frame: &&Frame| self.claims[frame.function.index()];
        let strongest = chain.iter().rev().max_by_key(claim).filter(|frame| claim(frame) > 0);
        self.profile.function(strongest.unwrap_or(&chain[chain.len() - 1]).function)
    }

    fn crate_of<'f>(&'f self, Function { name, file, .. }: &'f Function) -> &'f str {
        match self.namespace.home(name, file) {
            Some(Home::Std) => STD,
            Some(Home::Crate(name)) => name,
            None if is_remainder(name) => name,
            None => UNKNOWN_CRATE,
        }
    }
}

fn is_remainder(name: &str) -> bool {
    [names::UNNAMED_DATA, names::OTHER_CODE, names::TABLES, names::NAMES].contains(&name)
}

impl Sizes {
    /// Attributes a file's bytes. `modules` are the library. With `physical_only`, inlined code
    /// counts for the function that it is inlined into.
    pub fn new(
        anatomy: &Anatomy,
        total: Compressed,
        modules: &[String],
        physical_only: bool,
    ) -> Self {
        let profile = &anatomy.profile;
        let owners = Owners::new(profile, modules, physical_only);
        let [mut crates, mut files, mut functions, mut data] = [(); 4].map(|()| BTreeMap::new());
        let shown = told_apart(profile);
        // The closures of one function share a name, and are no copies of one another.
        let mut copies = BTreeMap::<_, (u64, HashSet<&str>)>::new();
        for (stack, bytes) in profile.weighted_stacks(&Metric::SIZE) {
            let (stack, bytes) = (profile.stack(stack), bytes as u64);
            let owner = owners.of(&profile.locations()[stack[0].index()]);
            let Function { name, system_name, file, start_line } = owner;
            let unknown_file = if is_remainder(name) { name } else { UNKNOWN_FILE };
            *crates.entry(owners.crate_of(owner)).or_default() += bytes;
            *files
                .entry(if file.is_empty() { unknown_file } else { without_std_folder(file) })
                .or_default() += bytes;
            if stack.len() > 1 {
                *data
                    .entry(shown.get(&(&**name, &**file)).unwrap_or(name).as_str())
                    .or_default() += bytes;
            } else if !is_remainder(name) {
                *functions
                    .entry(shown.get(&(&**name, &**file)).unwrap_or(name).as_str())
                    .or_default() += bytes;
                let (total_bytes, symbols) = copies.entry((name, file, start_line)).or_default();
                *total_bytes += bytes;
                symbols.insert(system_name);
            }
        }
        let mut generics = IndexMap::<&str, SizeRow>::new();
        for ((name, ..), (bytes, symbols)) in copies.into_iter().filter(|entry| entry.1.1.len() > 1)
        {
            let row = generics.entry(name).or_insert_with(|| SizeRow::new(name, 0));
            (row.bytes, row.copies) = (row.bytes + bytes, row.copies.max(Some(symbols.len())));
        }
        let mut sections = BTreeMap::new();
        for (name, bytes) in &anatomy.sections {
            *sections.entry(&**name).or_default() += bytes;
        }
        let facts = profile.facts.as_ref();
        let with_inlined = Owners::new(profile, modules, false);
        let retention = anatomy.reach.as_ref().map(|reach| Retention::new(reach, &with_inlined));
        let mut sizes = Self {
            download: None,
            base_download: None,
            ships: facts.and_then(|facts| facts.build.ships.clone()),
            retained: retention
                .as_ref()
                .map(|retention| retention.by_export(total.raw))
                .unwrap_or_default(),
            is_reach_estimated: anatomy.reach.as_ref().is_some_and(|reach| !reach.is_exact),
            way: None,
            kept_by: retention.as_ref().map(Retention::lines_that_keep).unwrap_or_default(),
            blamed: Vec::new(),
            name: facts.map(|facts| facts.build.workload.clone()).unwrap_or_default(),
            backend: facts.map(|facts| facts.backend).unwrap_or_default(),
            revision: facts.and_then(|facts| Some(facts.build.revision.as_ref()?.to_string())),
            namespace: owners.namespace.modules.clone(),
            total,
            base: None,
            sections: rows(sections),
            crates: rows(crates),
            files: rows(files),
            functions: rows(functions),
            data: rows(data),
            generics: generics.into_values().collect(),
            machinery: machinery::find(anatomy, &with_inlined),
            has_names: anatomy.has_names,
            caveats: what_is_missing(anatomy).into_iter().collect(),
        };
        sizes.sort();
        sizes
    }

    /// Finds the shortest way from an export to a crate, a function or a piece of data.
    pub fn explain(&mut self, anatomy: &Anatomy, wanted: &str) -> anyhow::Result<()> {
        let reach = anatomy
            .reach
            .as_ref()
            .context("--why follows the exports of a wasm module, and this is none")?;
        let owners = Owners::new(&anatomy.profile, &self.namespace, false);
        self.way = Some(Retention::new(reach, &owners).way_to(wanted)?);
        Ok(())
    }

    /// Marks the functions that ran. They are matched by name, so `counted` may be of another build
    /// of the same source.
    /// Without `has_all_names`, one that `counted` lacks may have run under another name.
    pub fn join(&mut self, counted: &Profile, has_all_names: bool) {
        let frames = counted.weighted_stacks(&Metric::INSTRUCTIONS);
        let frames = frames.flat_map(|(stack, _)| counted.frames(stack));
        let entered = HashSet::<_>::from_iter(frames.map(|frame| frame.function));
        let entered = entered.into_iter().map(|function| &counted.function(function).name);
        let entered = HashSet::<_>::from_iter(entered.flat_map(|name| name.split(ALIAS_SEPARATOR)));
        // Adapters are not counted.
        let rows = self.functions.iter_mut().chain(&mut self.generics);
        for row in rows.filter(|row| row.name != names::ADAPTER) {
            let has_run = row.name.split(ALIAS_SEPARATOR).any(|name| entered.contains(name));
            // Of several functions of one name, it is unknown which ran.
            let has_namesake =
                row.name.split_once(" (").is_some_and(|(name, _)| entered.contains(name));
            row.ran = Some(has_run).filter(|_| has_run || has_all_names && !has_namesake);
        }
    }

    /// Compares with `base`. Rows that only `base` has are added, with no bytes.
    pub fn set_against(&mut self, mut base: Self) {
        self.base = Some((base.revision.take().unwrap_or_default(), base.total));
        self.base_download = base.download;
        let known: HashSet<&str> =
            base.kept_by.iter().map(|(name, ..)| without_line(name)).collect();
        let mut blamed = IndexMap::<OwnLine, u64>::new();
        // Where only one side has names, everything would seem new.
        let are_comparable = self.has_names == base.has_names;
        for (_, bytes, line) in self
            .kept_by
            .iter()
            .filter(|(name, ..)| are_comparable && !known.contains(without_line(name)))
        {
            *blamed.entry(line.clone()).or_default() += bytes;
        }
        self.blamed = blamed.sorted_by(|_, a, _, b| b.cmp(a)).collect();
        if !are_comparable {
            for [_sections, by_name @ ..] in [self.lists(), base.lists()] {
                by_name.into_iter().for_each(Vec::clear);
            }
            let statement = "Only one side has names, so only the sections are compared. Run `size` on each by itself for more.";
            self.caveats.push(CaveatKind::UnknownSymbols.says(statement));
        }
        // Data is named by the line that uses it, which any edit above moves.
        for rows in [&mut self.data, &mut base.data] {
            let mut merged = IndexMap::<String, u64>::new();
            for row in rows.drain(..) {
                let name = without_line(&row.name);
                *merged
                    .entry(if name == row.name { row.name } else { format!("{name}}}") })
                    .or_default() += row.bytes;
            }
            rows.extend(merged.iter().map(|(name, bytes)| SizeRow::new(name, *bytes)));
        }
        // A function with copies on one side only is on the other as an ordinary one.
        self.list_among_generics(&base.generics);
        base.list_among_generics(&self.generics);
        for (rows, before) in self.lists().into_iter().zip(base.lists()) {
            let mut before = BTreeMap::from_iter(before.iter().map(|row| (&*row.name, row.bytes)));
            for row in rows.iter_mut() {
                row.before = Some(before.remove(&*row.name).unwrap_or(0));
            }
            let gone = |(name, bytes)| SizeRow { before: Some(bytes), ..SizeRow::new(name, 0) };
            rows.extend(before.into_iter().map(gone));
        }
        self.sort();
    }

    fn list_among_generics(&mut self, wanted: &[SizeRow]) {
        let mut missing = HashSet::<_>::from_iter(wanted.iter().map(|row| &row.name));
        for row in &self.generics {
            missing.remove(&row.name);
        }
        let single = self.functions.iter().filter(|row| missing.contains(&row.name));
        self.generics.extend(single.map(|row| SizeRow { copies: Some(1), ..row.clone() }));
    }

    fn lists(&mut self) -> [&mut Vec<SizeRow>; 6] {
        let Self { sections, crates, files, functions, data, generics, .. } = self;
        [sections, crates, files, functions, data, generics]
    }

    fn sort(&mut self) {
        for rows in self.lists() {
            rows.sort_by_key(SizeRow::rank);
        }
    }
}

impl SizeRow {
    pub fn new(name: &str, bytes: u64) -> Self {
        Self { name: name.to_owned(), bytes, ..Self::default() }
    }

    pub fn rank(&self) -> Reverse<(u64, u64)> {
        Reverse((self.bytes.abs_diff(self.before.unwrap_or(0)), self.bytes))
    }
}

/// Cuts the place, and the closing brace, from the name of a piece of data.
pub fn without_line(name: &str) -> &str {
    name.rsplit_once(" at ").filter(|_| name.ends_with('}')).map_or(name, |(start, _)| start)
}

/// Names the functions and statics that share a name with one in another file, by name and file.
fn told_apart(profile: &Profile) -> HashMap<(&str, &str), String> {
    let mut files = HashMap::<&str, BTreeSet<&str>>::new();
    // Each build of std has its own folder, and generic code of it is in two.
    for function in profile
        .functions()
        .iter()
        .filter(|function| !function.file.is_empty() && !is_std_file(&function.file))
    {
        files.entry(&function.name).or_default().insert(&function.file);
    }
    let mut shown = HashMap::new();
    for (name, files) in files.into_iter().filter(|(_, files)| files.len() > 1) {
        let parts = super::namesakes::parts_that_differ(&files);
        shown.extend(files.into_iter().map(|file| {
            ((name, file), format!("{name} ({})", super::namesakes::ending(file, parts)))
        }));
    }
    shown
}

fn rows(bytes: BTreeMap<&str, u64>) -> Vec<SizeRow> {
    bytes.into_iter().map(|(name, bytes)| SizeRow::new(name, bytes)).collect()
}

fn what_is_missing(anatomy: &Anatomy) -> Option<Caveat> {
    let mut recipes = anatomy.profile.facts.iter().flat_map(|facts| &facts.build.recipe);
    let has_wasm_opt = recipes.any(|recipe| recipe.uses_wasm_opt());
    let remedy = if has_wasm_opt {
        "wasm-opt drops it; add `--wasm-opt=` to measure without it, and see them"
    } else if anatomy.is_macho {
        "Keep its .dSYM folder beside it, or run `twinprof size` in its project"
    } else {
        "Run `twinprof size` in its project, or build it with `debug = true` and `strip = false`"
    };
    let (kind, what) = match (anatomy.has_names, anatomy.has_debug_info) {
        (_, true) => return None,
        (true, _) => (
            CaveatKind::NoDebugInfo,
            "It has no debug info, so inlined code counts for its caller, and source files are unknown",
        ),
        (false, _) => (
            CaveatKind::UnknownSymbols,
            "It is stripped of names and debug info, so its crates, files and functions are unknown",
        ),
    };
    Some(kind.says(format!("{what}. {remedy}.")))
}

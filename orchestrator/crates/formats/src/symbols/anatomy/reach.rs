//! Makes the graph of what keeps a wasm module's bytes, and names each piece of data by its user.
//!
//! The references are those of the module as it was linked, where that is known: later steps drop
//! relocations and debug info. The bytes are those of the module that ships.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use indexmap::IndexMap;
use twinprof_model::profile::{Function, ProfileBuilder, Reach, ReachNode, is_std_file};
use twinprof_model::system::text;

use super::references::{Contents, Item, Reference};
use crate::symbols::wasm_bindgen::export_of;
use crate::symbols::{SourceFrame, WasmSymbols, add_location};

const TABLE: &str = "[a call through the table]";
/// A smaller piece of data is not worth reading source files for.
const SMALLEST_FILE: u64 = 256;

/// `overheads` has what each function of `shipped` takes outside its body.
pub fn of(
    shipped: &[u8],
    linked: Option<&[u8]>,
    overheads: &HashMap<u32, u64>,
    builder: &mut ProfileBuilder,
) -> Result<Reach> {
    let source = linked.unwrap_or(shipped);
    let (contents, mut symbols) = (Contents::of(source)?, WasmSymbols::new(source)?);
    let in_file = Contents::of(shipped)?;
    let statics = symbols.statics();
    let (pieces, references) =
        contents.references(&statics.iter().map(|(_, range)| range.clone()).collect::<Vec<_>>());
    let site = |reference: &Reference| {
        let (Item::Function(function), offset) = (reference.from, reference.offset?) else {
            return None;
        };
        Some(symbols.frames(function, Some(offset as u32)))
    };
    let sites: Vec<_> = references.iter().map(site).collect();

    let named = statics
        .into_iter()
        .map(|(function, range)| (Item::Data(range.start), User::Itself(function)));
    let users = users(named.collect(), &references, &sites);
    let mut nodes = IndexMap::new();
    let mut add = |item, function: &Function, bytes| {
        let (function, is_data) = (builder.function(function), matches!(item, Item::Data(_)));
        nodes.insert(item, ReachNode { function, bytes, is_data, edges: Vec::new() });
    };
    for &index in contents.bodies.keys() {
        add(Item::Function(index), &symbols.physical(index).function, 0);
    }
    for (&start, &end) in &pieces {
        if let Some(user) = users.get(&Item::Data(start)) {
            add(Item::Data(start), &user.name_for(end - start), in_file.bytes_at(&(start..end)));
        }
    }
    for reference in references.iter().filter(|reference| matches!(reference.from, Item::Table(_)))
    {
        add(reference.from, &Function::named(TABLE), 0);
    }
    for (reference, site) in references.iter().zip(&sites) {
        if let Some((from, to)) =
            nodes.get_index_of(&reference.from).zip(nodes.get_index_of(&reference.to))
        {
            nodes[from].edges.push((to, site.as_ref().map(|chain| add_location(builder, chain))));
        }
    }

    let origins = match linked {
        Some(_) => origins(&in_file, &WasmSymbols::new(shipped)?, &contents, &symbols),
        None => contents.bodies.keys().map(|index| (*index, *index)).collect(),
    };
    let node_of = |index: &u32| nodes.get_index_of(&Item::Function(*origins.get(index)?));
    let exports = in_file
        .exports
        .iter()
        .filter_map(|(name, index)| Some((name.to_string(), node_of(index)?)))
        .collect();
    let sizes: Vec<_> = in_file
        .bodies
        .iter()
        .filter_map(|(index, body)| {
            Some((node_of(index)?, body.range().len() as u64 + overheads.get(index)?))
        })
        .collect();
    for (node, bytes) in sizes {
        nodes[node].bytes += bytes;
    }
    Ok(Reach {
        nodes: nodes.into_values().collect(),
        exports,
        is_exact: contents.has_relocations(),
    })
}

/// Finds the linked function that each shipped one came from, by its name or else its export's.
fn origins(
    shipped: &Contents,
    names: &WasmSymbols,
    linked: &Contents,
    linked_names: &WasmSymbols,
) -> HashMap<u32, u32> {
    // wasm-bindgen demangles the names.
    let name = |symbols: &WasmSymbols, index: u32| {
        rustc_demangle::demangle(&symbols.without_dwarf(index).function.system_name).to_string()
    };
    let by_name: HashMap<String, u32> =
        linked.bodies.keys().map(|index| (name(linked_names, *index), *index)).collect();
    let by_export: HashMap<&str, u32> = linked
        .exports
        .iter()
        .flat_map(|&(name, index)| [(name, index), (export_of(name).unwrap_or(name), index)])
        .collect();
    let exported =
        shipped.exports.iter().filter_map(|(name, index)| Some((*index, *by_export.get(name)?)));
    let named = shipped
        .bodies
        .keys()
        .filter(|_| names.has_names())
        .filter_map(|index| Some((*index, *by_name.get(&name(names, *index))?)));
    exported.chain(named).collect()
}

/// Whose a piece of data is.
#[derive(Clone)]
enum User {
    /// It is a static, or belongs to one.
    Itself(Function),
    Line(Rc<Function>, u32),
}

/// Gives each piece of data to the first line outside std that refers to it, or else to a line of
/// std. What only other data refers to belongs with that.
fn users(
    mut users: HashMap<Item, User>,
    references: &[Reference],
    sites: &[Option<Vec<SourceFrame>>],
) -> HashMap<Item, User> {
    let mut held = HashMap::<Item, Vec<Item>>::new();
    let mut pending: VecDeque<Item> = references
        .iter()
        .map(|reference| reference.from)
        .filter(|item| users.contains_key(item))
        .collect();
    let to_data = || {
        references.iter().zip(sites).filter(|(reference, _)| matches!(reference.to, Item::Data(_)))
    };
    for (reference, _) in to_data().filter(|(_, site)| site.is_none()) {
        held.entry(reference.from).or_default().push(reference.to);
    }
    for takes_std in [false, true] {
        for (reference, site) in to_data() {
            let frame =
                site.iter().flatten().find(|frame| takes_std || !is_std_file(&frame.function.file));
            if let Some(frame) = frame.filter(|_| !users.contains_key(&reference.to)) {
                users.insert(reference.to, User::Line(Rc::clone(&frame.function), frame.line));
                pending.push_back(reference.to);
            }
        }
        while let Some(holder) = pending.pop_front() {
            for piece in held.remove(&holder).unwrap_or_default() {
                let user = users[&holder].clone();
                users.entry(piece).or_insert_with(|| {
                    pending.push_back(piece);
                    user
                });
            }
        }
    }
    users
}

impl User {
    fn name_for(&self, bytes: u64) -> Function {
        let (function, line) = match self {
            Self::Itself(function) => (function, 0),
            Self::Line(function, line) => (&**function, *line),
        };
        let what = included_file(&function.file, bytes);
        if what.is_none() && matches!(self, Self::Itself(_)) {
            return function.clone();
        }
        let file = function.file.rsplit('/').next().unwrap_or_default();
        let place = if line > 0 { format!(" at {file}:{line}") } else { String::new() };
        let name = format!("{} {{{}{place}}}", function.name, what.as_deref().unwrap_or("data"));
        Function { name, system_name: String::new(), file: function.file.clone(), start_line: line }
    }
}

/// Names the file of this length that a source file includes, if it does.
fn included_file(source: &str, bytes: u64) -> Option<String> {
    if bytes < SMALLEST_FILE || !source.ends_with(".rs") || !Path::new(source).is_file() {
        return None;
    }
    let code = text::read(source.as_ref()).ok()?;
    let calls =
        ["include_bytes!", "include_str!"].into_iter().flat_map(|name| code.split(name).skip(1));
    let mut files =
        calls.filter_map(|rest| Some(Path::new(source).with_file_name(rest.split('"').nth(1)?)));
    let file = files.find(|file| file.metadata().is_ok_and(|file| file.len() == bytes))?;
    Some(file.file_name()?.display().to_string())
}

//! Reads from DWARF where a program's statics are, and how large.

use std::collections::BTreeMap;
use std::ops::Range;

use gimli::{AttributeValue, Operation, Reader as _, UnitOffset, UnitRef};
use twinprof_model::profile::Function;

use super::dwarf::{Reader, file_path};

type Entry = gimli::DebuggingInformationEntry<Reader>;

/// The limit on how deeply array types and type aliases are followed.
const MAX_NESTING: usize = 8;

/// Lists the statics and their addresses, which never overlap. Constants and literals have no name,
/// and are not among them.
pub fn statics(dwarf: &gimli::Dwarf<Reader>) -> Vec<(Function, Range<u64>)> {
    let (mut found, mut headers) = (BTreeMap::new(), dwarf.units());
    while let Some(unit) = headers.next().ok().flatten().and_then(|header| dwarf.unit(header).ok())
    {
        let (unit, mut entries) = (unit.unit_ref(dwarf), unit.entries());
        while let Ok(Some(entry)) = entries.next_dfs() {
            if entry.tag() == gimli::DW_TAG_variable
                && let Some((function, place)) = read(unit, entry)
            {
                found.insert(place.start, (function, place));
            }
        }
    }
    let mut statics = Vec::from_iter(found.into_values());
    statics.dedup_by(|(_, later), (_, earlier)| later.start < earlier.end);
    statics
}

fn read(unit: UnitRef<Reader>, entry: &Entry) -> Option<(Function, Range<u64>)> {
    let mut expression = entry.attr_value(gimli::DW_AT_location)?.exprloc_value()?.0;
    let Ok(Operation::Address { address }) = Operation::parse(&mut expression, unit.encoding())
    else {
        return None;
    };
    let name = entry.attr_value(gimli::DW_AT_linkage_name).or(entry.attr_value(gimli::DW_AT_name));
    let name = unit.attr_string(name?).ok()?.to_string_lossy().ok()?.into_owned();
    // Vtables are described too, but under no one's name.
    let AttributeValue::FileIndex(file) = entry.attr_value(gimli::DW_AT_decl_file)? else {
        return None;
    };
    let place = address..address.checked_add(size(unit, type_of(entry)?, MAX_NESTING)?)?;
    (!name.starts_with('<') && expression.is_empty())
        .then(|| (super::function(name, file_path(unit, file).unwrap_or_default(), 0), place))
}

fn type_of(entry: &Entry) -> Option<UnitOffset> {
    match entry.attr_value(gimli::DW_AT_type)? {
        AttributeValue::UnitRef(offset) => Some(offset),
        _ => None,
    }
}

fn size(unit: UnitRef<Reader>, offset: UnitOffset, nesting: usize) -> Option<u64> {
    let mut tree = unit.entries_tree(Some(offset)).ok()?;
    let root = tree.root().ok()?;
    let entry = root.entry();
    if let Some(bytes) = entry.attr_value(gimli::DW_AT_byte_size) {
        return bytes.udata_value();
    }
    if entry.tag() == gimli::DW_TAG_pointer_type {
        return Some(unit.encoding().address_size.into());
    }
    let mut bytes = size(unit, type_of(entry)?, nesting.checked_sub(1)?)?;
    let mut dimensions = root.children();
    while let Ok(Some(dimension)) = dimensions.next() {
        let count = dimension.entry().attr_value(gimli::DW_AT_count)?.udata_value()?;
        bytes = bytes.checked_mul(count)?;
    }
    Some(bytes)
}

//! Finds the core modules in a component, and replaces them.

use anyhow::{Result, ensure};
use wasm_encoder::{ComponentSectionId, Encode};
use wasmparser::{BinaryReader, KnownCustom, Name, Parser, Payload};

use super::WasmSymbols;

pub const HEADER_BYTES: usize = 8;
const MAX_NESTING: usize = 100;

/// A core module with the program's own code. The others are adapters that the linker made.
pub struct OwnModule<'a> {
    /// The module's index among all core modules, in the order of the file, as wasmtime numbers
    /// them.
    pub index: u32,
    pub start: usize,
    pub bytes: &'a [u8],
    /// The module's name or number, if the component has several modules of its own.
    pub label: Option<String>,
}

impl<'a> OwnModule<'a> {
    pub fn symbols(&self) -> wasmparser::Result<WasmSymbols<'a>> {
        Ok(WasmSymbols::new(self.bytes)?.in_module(self.label.clone()))
    }
}

pub fn is_component(file: &[u8]) -> bool {
    Parser::is_component(file)
}

/// Lists the modules with the program's own code. For a core module, that is the file itself.
pub fn own_modules(file: &[u8]) -> Result<Vec<OwnModule<'_>>> {
    if !is_component(file) {
        return Ok(vec![OwnModule { index: 0, start: 0, bytes: file, label: None }]);
    }
    let (mut own, mut index) = (Vec::new(), 0);
    for payload in Parser::new(0).parse_all(file) {
        if let Payload::ModuleSection { unchecked_range: range, .. } = payload? {
            ensure!(range.end <= file.len(), "it is cut short, within a core module");
            let (start, bytes) = (range.start, &file[range]);
            if let Role::Own { name } = role(bytes)? {
                own.push(OwnModule { index, start, bytes, label: name.map(str::to_owned) });
            }
            index += 1;
        }
    }
    let names = Vec::from_iter(own.iter().map(|module| module.label.clone()));
    for (number, module) in (1..).zip(&mut own) {
        let is_unique = names.iter().filter(|name| **name == module.label).count() == 1;
        let label = module.label.take().filter(|_| is_unique).unwrap_or(format!("{number}"));
        module.label = (names.len() > 1).then_some(label);
    }
    Ok(own)
}

enum Role<'a> {
    Own { name: Option<&'a str> },
    Adapter,
}

/// Tells the program's modules from adapters. wit-component names its adapters, and where names are
/// stripped, their imports and exports give them away.
fn role(module: &[u8]) -> wasmparser::Result<Role<'_>> {
    let (mut name, mut has_code, mut is_adapter) = (None, false, false);
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::CodeSectionEntry(_) => has_code = true,
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    is_adapter |= import.module == "__main_module__" || import.name == "$imports";
                }
            }
            Payload::ExportSection(exports) => {
                is_adapter |= exports.into_iter().flatten().any(|export| export.name == "$imports");
            }
            Payload::CustomSection(section) => {
                if let KnownCustom::Name(mut names) = section.as_known()
                    && let Some(Ok(Name::Module { name: given, .. })) = names.next()
                {
                    name = Some(given);
                }
            }
            _ => {}
        }
    }
    is_adapter |= !has_code || name.is_some_and(|name| name.starts_with("wit-component:"));
    Ok(if is_adapter { Role::Adapter } else { Role::Own { name } })
}

/// Replaces the program's own modules. `replace` gets each with its position in [`own_modules`].
pub fn replace_own_modules(
    file: &[u8],
    mut replace: impl FnMut(usize, &[u8]) -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let mut places = 0..;
    rebuild(file, &|_| true, &mut |module| match role(module)? {
        Role::Adapter if is_component(file) => Ok(module.to_vec()),
        _ => replace(places.next().unwrap_or_default(), module),
    })
}

/// Rebuilds a file with every core module replaced. Of a component's own custom sections, only
/// those whose names `keeps` accepts remain.
pub fn rebuild(
    file: &[u8],
    keeps: &dyn Fn(&str) -> bool,
    replace: &mut dyn FnMut(&[u8]) -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    rebuild_nested(file, keeps, replace, 0)
}

fn rebuild_nested(
    file: &[u8],
    keeps: &dyn Fn(&str) -> bool,
    replace: &mut dyn FnMut(&[u8]) -> Result<Vec<u8>>,
    depth: usize,
) -> Result<Vec<u8>> {
    use ComponentSectionId::{Component, CoreCustom, CoreModule};
    if !is_component(file) {
        return replace(file);
    }
    ensure!(depth < MAX_NESTING, "it nests more than {MAX_NESTING} components");
    let mut reader = BinaryReader::new(file, 0);
    let mut rebuilt = reader.read_bytes(HEADER_BYTES)?.to_vec();
    while !reader.eof() {
        let start = reader.original_position();
        let (id, length) = (reader.read_u8()?, reader.read_var_u32()?);
        let contents = reader.read_bytes(length as usize)?;
        if id == CoreCustom as u8 && !keeps(BinaryReader::new(contents, 0).read_string()?) {
            continue;
        }
        let is_nested = id == CoreModule as u8 || id == Component as u8;
        let new = is_nested.then(|| rebuild_nested(contents, keeps, replace, depth + 1));
        match new.transpose()?.filter(|new| new != contents) {
            Some(new) => {
                rebuilt.push(id);
                new.as_slice().encode(&mut rebuilt);
            }
            None => rebuilt.extend(&file[start..reader.original_position()]),
        }
    }
    Ok(rebuilt)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn component(last: &str) -> Vec<u8> {
        let text = format!(
            r#"(component
                (core module $a (func))
                (core module (table (export "$imports") 1 funcref) (func))
                (core module (memory 1))
                (component (core module (@name "wit-component:adapter:x") (func)) {last}))"#
        );
        wat::parse_str(text).unwrap()
    }

    #[test]
    fn adapters_are_passed_over_and_several_modules_get_labels() {
        let labels = |file: &[u8]| {
            Vec::from_iter(own_modules(file).unwrap().into_iter().map(|own| (own.index, own.label)))
        };
        assert_eq!(labels(&component("")), [(0, None)]);
        let two = labels(&component("(core module (func))"));
        assert_eq!(two, [(0, Some("a".to_owned())), (4, Some("2".to_owned()))]);
    }

    #[test]
    fn a_nested_module_is_replaced_and_nothing_else_changes() {
        let longer = wat::parse_str("(module (func nop))").unwrap();
        let replaced = replace_own_modules(&component("(core module (func))"), |place, module| {
            Ok(if place == 1 { longer.clone() } else { module.to_vec() })
        });
        assert_eq!(replaced.unwrap(), component("(core module (func nop))"));
    }
}

//! Puts a module's functions in a random order, which is the order of their machine code.

use std::convert::Infallible;

use anyhow::{Result, anyhow};
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{CodeSection, FunctionSection, Module};
use wasmparser::{
    CodeSectionReader, CustomSectionReader, FunctionSectionReader, Parser, Payload, TypeRef,
};

struct Shuffle {
    imported: u32,
    /// For each place, the number of the body that goes there.
    order: Vec<usize>,
    /// The inverse of `order`.
    places: Vec<u32>,
}

/// Reorders a module's functions by `seed`. Names and debug info are dropped, since they would be
/// wrong.
pub fn shuffle_functions(module: &[u8], seed: u32) -> Result<Vec<u8>> {
    let (mut imported, mut order) = (0, Vec::new());
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    imported +=
                        u32::from(matches!(import?.ty, TypeRef::Func(_) | TypeRef::FuncExact(_)));
                }
            }
            Payload::FunctionSection(functions) => order.extend(0..functions.count() as usize),
            _ => {}
        }
    }
    fastrand::Rng::with_seed(seed.into()).shuffle(&mut order);
    let mut places = vec![0; order.len()];
    for (place, &body) in (0..).zip(&order) {
        places[body] = place;
    }
    let mut shuffled = Module::new();
    Shuffle { imported, order, places }
        .parse_core_module(&mut shuffled, Parser::new(0), module)
        .map_err(|error| anyhow!("cannot reorder the module's functions: {error}"))?;
    Ok(shuffled.finish())
}

impl Reencode for Shuffle {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        let place =
            index.checked_sub(self.imported).and_then(|body| self.places.get(body as usize));
        Ok(place.map_or(index, |place| self.imported + place))
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        section: FunctionSectionReader,
    ) -> Result<(), Error> {
        let types: Vec<u32> = section.into_iter().collect::<Result<_, _>>()?;
        for &body in &self.order {
            functions.function(types[body]);
        }
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        section: CodeSectionReader,
    ) -> Result<(), Error> {
        let bodies: Vec<_> = section.into_iter().collect::<Result<_, _>>()?;
        for body in self.order.clone() {
            self.parse_function_body(code, bodies[body].clone())?;
        }
        Ok(())
    }

    fn parse_custom_section(
        &mut self,
        _: &mut Module,
        _: CustomSectionReader,
    ) -> Result<(), Error> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use wasmtime::{Engine, Func, Instance, Store};

    use super::*;

    #[test]
    fn calls_tables_exports_and_the_start_function_follow_their_functions() {
        let module = wat::parse_str(
            r#"(module
            (import "host" "seven" (func $seven (result i32)))
            (global $started (mut i32) (i32.const 0))
            (table funcref (elem $hundred))
            (start $start)
            (func $start (global.set $started (i32.const 1000)))
            (func $hundred (result i32) (i32.const 100))
            (func $double (param i32) (result i32) (i32.mul (local.get 0) (i32.const 2)))
            (func (export "main") (result i32)
              (i32.add (call $double (call $seven))
                (i32.add (global.get $started) (call_indirect (result i32) (i32.const 0))))))"#,
        )
        .unwrap();
        let layouts =
            BTreeSet::from_iter((1..9).map(|seed| shuffle_functions(&module, seed).unwrap()));
        assert!(layouts.len() > 4);
        for layout in layouts {
            let mut store = Store::new(&Engine::default(), ());
            let module = wasmtime::Module::new(store.engine(), layout).unwrap();
            let seven = Func::wrap(&mut store, || 7).into();
            let instance = Instance::new(&mut store, &module, &[seven]).unwrap();
            let main = instance.get_typed_func::<(), i32>(&mut store, "main").unwrap();
            assert_eq!(main.call(&mut store, ()).unwrap(), 1114);
        }
    }
}

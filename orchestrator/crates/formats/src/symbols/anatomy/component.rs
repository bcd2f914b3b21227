//! The parts of a component: those of its own core modules, its adapters, and its types and wiring.

use anyhow::Result;
use indexmap::IndexMap;
use twinprof_model::profile::{Function, names};

use super::wasm::{Module, ships};
use super::{Binary, Body, Operation, Section, SectionKind};
use crate::symbols::component::rebuild;
use crate::symbols::{SourceFrame, own_modules};

/// A body's id holds its function index in this many low bits, and its module's position above
/// them.
const FUNCTION_BITS: u32 = 32;

pub struct Component<'a> {
    bytes: &'a [u8],
    own: Vec<Module<'a>>,
}

impl<'a> Component<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let own = own_modules(bytes)?
            .into_iter()
            .map(|module| Module::new(module.bytes, None, module.label));
        Ok(Self { bytes, own: own.collect::<Result<_>>()? })
    }
}

/// Returns the position of a body's module, and the body with the id that it has in that module.
fn in_module(body: &Body) -> (usize, Body) {
    ((body.id >> FUNCTION_BITS) as usize, Body { id: (body.id as u32).into(), ..body.clone() })
}

impl Binary for Component<'_> {
    fn shipped(&self) -> Result<(Vec<u8>, Vec<Section>)> {
        let mut in_modules = 0;
        let shipped = rebuild(self.bytes, &ships, &mut |module| {
            let (stripped, _) = Module::new(module, None, None)?.shipped()?;
            in_modules += stripped.len() as u64;
            Ok(stripped)
        })?;
        let mut sections = IndexMap::<String, Section>::new();
        for module in &self.own {
            for section in module.shipped()?.1 {
                let (name, bytes) = (section.name.clone(), section.bytes);
                sections.entry(name).and_modify(|sum| sum.bytes += bytes).or_insert(section);
            }
        }
        let in_adapters = in_modules - sections.values().map(|section| section.bytes).sum::<u64>();
        let others = [
            (names::ADAPTER, in_adapters, SectionKind::Adapter),
            ("[component]", shipped.len() as u64 - in_modules, SectionKind::Other),
        ];
        let others = others.map(|(name, bytes, kind)| Section { name: name.into(), bytes, kind });
        Ok((
            shipped,
            sections.into_values().chain(others).filter(|section| section.bytes > 0).collect(),
        ))
    }

    fn bodies(&self) -> Vec<Body> {
        let of_module = |(place, module): (u64, &Module)| {
            let bodies = module.bodies().into_iter();
            bodies.map(move |body| Body { id: place << FUNCTION_BITS | body.id, ..body })
        };
        (0..).zip(&self.own).flat_map(of_module).collect()
    }

    fn operations(&self, body: &Body) -> Vec<(u64, Operation)> {
        let (place, body) = in_module(body);
        let mut operations = self.own[place].operations(&body);
        for (_, operation) in &mut operations {
            if let Operation::Call(callee) = operation {
                *callee |= (place as u64) << FUNCTION_BITS;
            }
        }
        operations
    }

    fn frames(&mut self, body: &Body, address: u64) -> Vec<SourceFrame> {
        let (place, body) = in_module(body);
        self.own[place].frames(&body, address)
    }

    fn statics(&self) -> Vec<(Function, u64)> {
        self.own.iter().flat_map(Module::statics).collect()
    }

    fn has_debug_info(&self) -> bool {
        self.own.iter().any(Module::has_debug_info)
    }

    fn has_names(&self) -> bool {
        self.own.iter().any(Module::has_names)
    }
}

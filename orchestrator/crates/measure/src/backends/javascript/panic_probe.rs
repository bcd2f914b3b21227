//! Rewrites a module so that a panic leaves its handler's arguments where the host can read them.
//!
//! On wasm32-unknown-unknown a panic prints nothing, unless the package installs a hook: it only
//! traps. host/diagnosis.mjs gets the message from those arguments.

use std::convert::Infallible;

use twinprof_formats::symbols::WasmSymbols;
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    CodeSection, ConstExpr, ExportKind, ExportSection, GlobalSection, GlobalType, Module,
};
use wasmparser::{FunctionBody, ValType};

use super::outline::Outline;
use super::wire::DiagnosisPlan;

/// The handler's first parameters: `&mut dyn PanicPayload`, which is two, and `&Location`.
const ARGUMENTS: [&str; 3] = ["twinprof:payload", "twinprof:vtable", "twinprof:location"];
const TABLE: &str = "twinprof:table";

type Step = Result<(), Error<Infallible>>;

/// Adds the probe. Returns `None` if no function has the name and type of std's panic handler.
pub fn add(
    module: &[u8],
    outline: &Outline,
    symbols: &WasmSymbols,
) -> Option<(Vec<u8>, DiagnosisPlan)> {
    let named = |is_wanted: fn(&str) -> bool| {
        let has_name =
            move |&index: &u32| is_wanted(&symbols.without_dwarf(index).function.system_name);
        outline.own_functions().filter(has_name)
    };
    let handler = named(|name| name.contains("panic_with_hook")).find(|&index| {
        outline.signature(index).is_some_and(|types| types.params().starts_with(&[ValType::I32; 3]))
    })?;
    let payload_getters =
        named(|name| name.contains("PanicPayload") && name.contains("3get")).collect();

    let handler_start = outline.body(handler)?.range().start;
    let mut probe = Probe { first_global: outline.globals, handler_start };
    let mut rewritten = Module::new();
    probe.parse_core_module(&mut rewritten, Default::default(), module).ok()?;
    Some((rewritten.finish(), DiagnosisPlan { payload_getters }))
}

/// Adds the probe's globals and exports. It relies on a Rust module always having globals, exports,
/// and a table of functions as its first table.
struct Probe {
    first_global: u32,
    handler_start: usize,
}

impl Reencode for Probe {
    type Error = Infallible;

    fn parse_custom_section(&mut self, _: &mut Module, _: wasmparser::CustomSectionReader) -> Step {
        Ok(())
    }

    fn parse_global_section(
        &mut self,
        out: &mut GlobalSection,
        old: wasmparser::GlobalSectionReader,
    ) -> Step {
        utils::parse_global_section(self, out, old)?;
        let kind =
            GlobalType { val_type: wasm_encoder::ValType::I32, mutable: true, shared: false };
        for _ in ARGUMENTS {
            out.global(kind, &ConstExpr::i32_const(0));
        }
        Ok(())
    }

    fn parse_export_section(
        &mut self,
        out: &mut ExportSection,
        old: wasmparser::ExportSectionReader,
    ) -> Step {
        utils::parse_export_section(self, out, old)?;
        out.export(TABLE, ExportKind::Table, 0);
        for (name, global) in ARGUMENTS.into_iter().zip(self.first_global..) {
            out.export(name, ExportKind::Global, global);
        }
        Ok(())
    }

    /// Rewrites only the handler. Other functions keep their bytes, so offsets in them stay valid.
    fn parse_function_body(&mut self, out: &mut CodeSection, body: FunctionBody) -> Step {
        if body.range().start != self.handler_start {
            out.raw(body.as_bytes());
            return Ok(());
        }
        let mut function = self.new_function_with_parsed_locals(&body)?;
        for argument in 0..ARGUMENTS.len() as u32 {
            function.instructions().local_get(argument).global_set(self.first_global + argument);
        }
        for operator in body.get_operators_reader()? {
            function.instruction(&self.instruction(operator?)?);
        }
        out.function(&function);
        Ok(())
    }
}

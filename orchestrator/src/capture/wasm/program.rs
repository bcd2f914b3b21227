//! A module, and how to call it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use wasmtime::{FuncType, Module, Val, ValType};

pub struct Program {
    pub bytes: Vec<u8>,
    pub invocation: Invocation,
    pub path: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Invocation {
    pub export: Option<String>,
    /// The export's parameters if it takes any, and WASI's arguments.
    pub arguments: Vec<String>,
    /// Each folder that WASI may use, and the name that the module knows it by.
    pub folders: Vec<(PathBuf, String)>,
    pub stub_imports: bool,
    pub max_memory_bytes: u64,
}

impl Default for Invocation {
    fn default() -> Self {
        let (export, arguments, folders, stub_imports) = Default::default();
        Self { export, arguments, folders, stub_imports, max_memory_bytes: 2048 << 20 }
    }
}

/// The one call that is a run.
pub struct Entry {
    pub export: String,
    pub parameters: Vec<Val>,
    pub results: usize,
    /// It is C's `main`, so its result is an exit code.
    pub returns_status: bool,
}

impl Program {
    /// Reads a binary module, or one in the text format.
    pub fn load(path: &Path, invocation: Invocation) -> Result<Self> {
        let shown = path.display();
        let mut bytes = std::fs::read(path).with_context(|| format!("cannot read {shown}"))?;
        if !bytes.starts_with(b"\0asm") {
            let text = crate::system::text::decode(&bytes)
                .with_context(|| format!("{shown} is neither a wasm module nor wat text"))?;
            ensure!(!is_component_text(&text), component_refusal(path));
            bytes = (wat::Parser::new().parse_str(Some(path), text))
                .with_context(|| format!("{shown} is neither a wasm module nor valid wat"))?;
        }
        ensure!(!wasmparser::Parser::is_component(&bytes), component_refusal(path));
        Ok(Self { bytes, invocation, path: path.to_owned() })
    }
}

fn is_component_text(text: &str) -> bool {
    let mut code = text.lines().map(str::trim).filter(|line| !line.starts_with(";;"));
    code.find(|line| !line.is_empty()).is_some_and(|line| line.starts_with("(component"))
}

fn component_refusal(path: &Path) -> String {
    format!(
        "{} is a component, and twinprof runs core modules only; build for wasm32-wasip1 instead \
         of wasm32-wasip2",
        path.display()
    )
}

impl Invocation {
    pub fn entry(&self, module: &Module) -> Result<Entry> {
        let exported =
            |name: &str| Some((name.to_owned(), module.get_export(name)?.func()?.clone()));
        let found = match &self.export {
            Some(name) => exported(name),
            None => exported("_start").or_else(|| exported("main")),
        };
        let Some((export, signature)) = found else {
            let functions = module.exports().filter(|export| export.ty().func().is_some());
            let names: Vec<&str> = functions.map(|export| export.name()).collect();
            bail!(
                "the module exports no function {}; choose one with --invoke. It exports: {}",
                self.export.as_deref().unwrap_or("_start or main"),
                if names.is_empty() { "no functions".to_owned() } else { names.join(", ") }
            );
        };
        let returns_status = export == "main" && is_c_main(&signature) && self.arguments.is_empty();
        let parameters = match signature.params().len() {
            0 => Vec::new(),
            _ if returns_status => vec![Val::I32(0); 2],
            _ => self.parameters(&export, &signature)?,
        };
        Ok(Entry { export, parameters, results: signature.results().len(), returns_status })
    }

    fn parameters(&self, export: &str, signature: &FuncType) -> Result<Vec<Val>> {
        let parse = |(kind, text): (ValType, &String)| match kind {
            ValType::I32 => text.parse().ok().map(Val::I32),
            ValType::I64 => text.parse().ok().map(Val::I64),
            ValType::F32 => text.parse::<f32>().ok().map(Val::from),
            ValType::F64 => text.parse::<f64>().ok().map(Val::from),
            _ => None,
        };
        let parsed: Option<Vec<Val>> = signature.params().zip(&self.arguments).map(parse).collect();
        parsed.filter(|_| self.arguments.len() == signature.params().len()).with_context(|| {
            let kinds: Vec<String> = signature.params().map(|kind| kind.to_string()).collect();
            format!("{export} takes ({}); after --, give a number that fits each", kinds.join(", "))
        })
    }
}

fn is_c_main(signature: &FuncType) -> bool {
    let all_i32 = signature.params().chain(signature.results()).all(|kind| kind.is_i32());
    all_i32 && signature.params().len() == 2 && signature.results().len() == 1
}

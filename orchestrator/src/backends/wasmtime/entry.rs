//! Which function of a module is the run, and its parameters.

use anyhow::{Context, Result, bail};
use wasmtime::{FuncType, Module, Val, ValType};

use crate::project::invocation::Invocation;

/// The one call that is a run.
pub struct Entry {
    pub export: String,
    pub parameters: Vec<Val>,
    pub results: usize,
    /// It is C's `main`, so its result is an exit code.
    pub returns_status: bool,
}

impl Entry {
    pub fn of(invocation: &Invocation, module: &Module) -> Result<Self> {
        let exported =
            |name: &str| Some((name.to_owned(), module.get_export(name)?.func()?.clone()));
        let found = match &invocation.export {
            Some(name) => exported(name),
            None => exported("_start").or_else(|| exported("main")),
        };
        let Some((export, signature)) = found else {
            let functions = module.exports().filter(|export| export.ty().func().is_some());
            let names: Vec<&str> = functions.map(|export| export.name()).collect();
            bail!(
                "the module exports no function {}; choose one with --invoke. It exports: {}",
                invocation.export.as_deref().unwrap_or("_start or main"),
                if names.is_empty() { "no functions".to_owned() } else { names.join(", ") }
            );
        };
        let has_numbers =
            invocation.arguments.first().is_some_and(|word| word.parse::<i32>().is_ok());
        let returns_status = export == "main" && is_c_main(&signature) && !has_numbers;
        let parameters = match signature.params().len() {
            0 => Vec::new(),
            _ if returns_status => vec![Val::I32(0); 2],
            _ => Self::parameters(&invocation.arguments, &export, &signature)?,
        };
        Ok(Self { export, parameters, results: signature.results().len(), returns_status })
    }

    fn parameters(arguments: &[String], export: &str, signature: &FuncType) -> Result<Vec<Val>> {
        let parse = |(kind, text): (ValType, &String)| match kind {
            ValType::I32 => text.parse().ok().map(Val::I32),
            ValType::I64 => text.parse().ok().map(Val::I64),
            ValType::F32 => text.parse::<f32>().ok().map(Val::from),
            ValType::F64 => text.parse::<f64>().ok().map(Val::from),
            _ => None,
        };
        let parsed: Option<Vec<Val>> = signature.params().zip(arguments).map(parse).collect();
        parsed.filter(|_| arguments.len() == signature.params().len()).with_context(|| {
            let kinds: Vec<String> = signature.params().map(|kind| kind.to_string()).collect();
            format!("{export} takes ({}); after --, give a number that fits each", kinds.join(", "))
        })
    }
}

fn is_c_main(signature: &FuncType) -> bool {
    let all_i32 = signature.params().chain(signature.results()).all(|kind| kind.is_i32());
    all_i32 && signature.params().len() == 2 && signature.results().len() == 1
}

//! Which function of a module is the run, and its parameters, on any engine.

use anyhow::{Context, Result, bail};

use crate::project::invocation::Invocation;

/// An error message that follows the words "the workload".
pub const STARTS_A_THREAD: &str = "starts a thread, which wasm cannot; measure it natively";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
}

pub struct Call {
    pub parameters: Vec<Number>,
    /// Whether the entry is C's `main`, whose result is an exit code.
    pub returns_status: bool,
}

/// Chooses the entry among the module's exported `functions`.
pub fn choose<'a>(invocation: &Invocation, functions: &[&'a str]) -> Result<&'a str> {
    let exported = |name: &str| functions.iter().copied().find(|function| *function == name);
    let found = match &invocation.export {
        Some(name) => exported(name),
        None => exported("_start").or_else(|| exported("main")),
    };
    let Some(found) = found else {
        bail!(
            "the module exports no function {}; choose one with --invoke. It exports: {}",
            invocation.export.as_deref().unwrap_or("_start or main"),
            if functions.is_empty() { "no functions".to_owned() } else { functions.join(", ") }
        );
    };
    Ok(found)
}

/// Parses the arguments for an export, whose types are spelled as in wasm's text format.
pub fn call(
    invocation: &Invocation,
    export: &str,
    kinds: &[String],
    results: &[String],
) -> Result<Call> {
    let arguments = &invocation.arguments;
    let has_numbers = arguments.first().is_some_and(|word| word.parse::<i32>().is_ok());
    let returns_status =
        export == "main" && kinds == ["i32"; 2] && results == ["i32"] && !has_numbers;
    if returns_status || kinds.is_empty() {
        return Ok(Call { parameters: vec![Number::I32(0); kinds.len()], returns_status });
    }
    let parse = |(kind, text): (&String, &String)| match kind.as_str() {
        "i32" => text.parse().ok().map(Number::I32),
        "i64" => text.parse().ok().map(Number::I64),
        "f32" => text.parse().ok().map(Number::F32),
        "f64" => text.parse().ok().map(Number::F64),
        _ => None,
    };
    let parsed: Option<Vec<Number>> = kinds.iter().zip(arguments).map(parse).collect();
    let parameters = parsed.filter(|_| arguments.len() == kinds.len()).with_context(|| {
        format!("{export} takes ({}); after --, give a number that fits each", kinds.join(", "))
    })?;
    Ok(Call { parameters, returns_status })
}

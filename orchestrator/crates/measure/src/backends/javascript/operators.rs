//! A function's operators, as far as placing a sample among them needs: what each does, and which
//! may follow it.

use wasmparser::{FunctionBody, Operator as Wasm};

pub struct Operator {
    /// The operator's offset in the module's file.
    pub offset: u32,
    pub kind: Kind,
    /// The indexes of the operators that may follow, likeliest first. One past the last means a
    /// return.
    pub successors: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The operator needs no machine instruction of its own.
    Free,
    Loop,
    Call(u32),
    IndirectCall,
    /// The engine's own code carries the operator out.
    Runtime(&'static str),
    Other,
}

pub fn read(body: &FunctionBody) -> wasmparser::Result<Vec<Operator>> {
    let decoded: Vec<(Wasm, usize)> =
        body.get_operators_reader()?.into_iter_with_offsets().collect::<Result<_, _>>()?;
    let returned = decoded.len();

    // For the operator that opens a block: where a branch to it goes, and where its `else` starts.
    let (mut labels, mut elses) = (vec![returned; decoded.len()], vec![None; decoded.len()]);
    let mut open: Vec<usize> = Vec::new();
    for (index, (operator, _)) in decoded.iter().enumerate() {
        if opens(operator) {
            open.push(index);
        } else if let (Wasm::Else, Some(&opener)) = (operator, open.last()) {
            elses[opener] = Some(index + 1);
        } else if closes(operator)
            && let Some(opener) = open.pop()
        {
            labels[opener] =
                if matches!(decoded[opener].0, Wasm::Loop { .. }) { opener } else { index };
        }
    }

    let mut operators = Vec::with_capacity(decoded.len());
    for (index, (operator, offset)) in decoded.iter().enumerate() {
        let label =
            |depth: u32| open.iter().rev().nth(depth as usize).map_or(returned, |&o| labels[o]);
        let successors = match operator {
            Wasm::Br { relative_depth } => vec![label(*relative_depth)],
            Wasm::BrIf { relative_depth } => match label(*relative_depth) {
                repeat if repeat < index => vec![repeat, index + 1],
                forward => vec![index + 1, forward],
            },
            Wasm::BrTable { targets } => {
                targets.targets().flatten().chain([targets.default()]).map(label).collect()
            }
            Wasm::If { .. } => vec![index + 1, elses[index].unwrap_or(labels[index])],
            Wasm::Else | Wasm::Catch { .. } | Wasm::CatchAll => vec![label(0)],
            Wasm::Return | Wasm::ReturnCall { .. } | Wasm::ReturnCallIndirect { .. } => {
                vec![returned]
            }
            Wasm::Unreachable | Wasm::Throw { .. } | Wasm::ThrowRef | Wasm::Rethrow { .. } => {
                vec![]
            }
            _ => vec![index + 1],
        };
        if opens(operator) {
            open.push(index);
        } else if closes(operator) {
            open.pop();
        }
        operators.push(Operator { offset: *offset as u32, kind: kind(operator), successors });
    }
    Ok(operators)
}

fn opens(operator: &Wasm) -> bool {
    use Wasm::*;
    matches!(operator, Block { .. } | Loop { .. } | If { .. } | Try { .. } | TryTable { .. })
}

fn closes(operator: &Wasm) -> bool {
    matches!(operator, Wasm::End | Wasm::Delegate { .. })
}

fn kind(operator: &Wasm) -> Kind {
    use Wasm::*;
    match *operator {
        Loop { .. } => Kind::Loop,
        Call { function_index } => Kind::Call(function_index),
        CallIndirect { .. } | CallRef { .. } => Kind::IndirectCall,
        MemoryCopy { .. } => Kind::Runtime("memory.copy"),
        MemoryFill { .. } => Kind::Runtime("memory.fill"),
        MemoryInit { .. } => Kind::Runtime("memory.init"),
        MemoryGrow { .. } => Kind::Runtime("memory.grow"),
        LocalGet { .. } | LocalSet { .. } | LocalTee { .. } | I32Const { .. } | I64Const { .. } => {
            Kind::Free
        }
        Block { .. } | End | Else | Drop | Nop => Kind::Free,
        _ => Kind::Other,
    }
}

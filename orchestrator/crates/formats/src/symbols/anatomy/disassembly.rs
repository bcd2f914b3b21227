//! Spells out machine code, and finds where each instruction may go next.

use std::collections::HashMap;

use anyhow::Result;
use iced_x86::{DecoderOptions, FlowControl, Formatter, IntelFormatter};
use wasmparser::{FunctionBody, Operator};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

pub struct Decoded {
    pub text: String,
    /// The addresses that may run next, or `None` after a jump to a computed address.
    pub next: Option<Vec<u64>>,
}

/// The instructions by their addresses.
pub type Disassembly = HashMap<u64, Decoded>;

pub fn x86_64(code: &[u8], start: u64) -> Disassembly {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);
    let decode = |instruction: iced_x86::Instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        let (after, target) = (instruction.next_ip(), instruction.near_branch_target());
        let next = match instruction.flow_control() {
            FlowControl::IndirectBranch => None,
            FlowControl::Return | FlowControl::Exception | FlowControl::Interrupt => Some(vec![]),
            FlowControl::UnconditionalBranch => Some(vec![target]),
            FlowControl::ConditionalBranch => Some(vec![after, target]),
            _ => Some(vec![after]),
        };
        (instruction.ip(), Decoded { text, next })
    };
    iced_x86::Decoder::with_ip(64, code, start, DecoderOptions::NONE)
        .into_iter()
        .map(decode)
        .collect()
}

pub fn aarch64(code: &[u8], start: u64) -> Disassembly {
    let decode = |(address, bytes): (u64, &[u8; 4])| {
        let word = u32::from_le_bytes(*bytes);
        let decoded = InstDecoder::default().decode(&mut U8Reader::new(bytes));
        let text = decoded.map_or_else(|_| format!(".inst {word:#x}"), |known| known.to_string());
        // A branch's distance is a signed number of words, in the bits from `low` up to `high`.
        let target = |high: u32, low: u32| {
            let words = (word << (31 - high)).cast_signed() >> (31 - high + low);
            address.wrapping_add_signed(4 * i64::from(words))
        };
        let after = address + 4;
        let next = match text.split([' ', '.']).next().unwrap_or_default() {
            "br" => None,
            "ret" | "retaa" | "retab" | "brk" | "udf" => Some(vec![]),
            "b" if text.starts_with("b ") => Some(vec![target(25, 0)]),
            "b" | "cbz" | "cbnz" => Some(vec![after, target(23, 5)]),
            "tbz" | "tbnz" => Some(vec![after, target(18, 5)]),
            _ => Some(vec![after]),
        };
        (address, Decoded { text, next })
    };
    (start..).step_by(4).zip(code.as_chunks().0).map(decode).collect()
}

pub fn wasm(module: &[u8], bodies: &[&FunctionBody]) -> Result<Disassembly> {
    let mut next = HashMap::new();
    for body in bodies {
        next.extend(wasm_successors(body)?);
    }
    let mut storage = String::new();
    let lines = wasmprinter::Config::new().offsets_and_lines(module, &mut storage)?;
    let decode = |(offset, line): (Option<usize>, &str)| {
        let address = offset? as u64;
        // The printer's comments number the labels, which the listing's loops make needless.
        let text = line.split(" (;").next()?.split(" ;;").next()?.trim().to_owned();
        Some((address, Decoded { text, next: Some(next.remove(&address)?) }))
    };
    let mut disassembly: Disassembly = lines.filter_map(decode).collect();
    // The printer leaves out the `end` of a function, to which its last blocks lead.
    let ends = next
        .into_iter()
        .map(|(address, next)| (address, Decoded { text: "end".to_owned(), next: Some(next) }));
    disassembly.extend(ends);
    Ok(disassembly)
}

/// A block that is still open, with the operators that go to its end.
#[derive(Default)]
struct Label {
    /// For a loop, the operator after `loop`, at which each turn starts.
    head: Option<u64>,
    leaving: Vec<u64>,
    /// An `if` whose `else` has not been seen.
    fork: Option<u64>,
}

fn wasm_successors(body: &FunctionBody) -> Result<HashMap<u64, Vec<u64>>> {
    let (mut next, mut labels) = (HashMap::<u64, Vec<u64>>::new(), vec![Label::default()]);
    let mut reader = body.get_operators_reader()?;
    while !reader.eof() {
        let (operator, at) = reader.read_with_offset()?;
        let (at, after) = (at as u64, reader.original_position() as u64);
        let (mut depths, mut arriving, mut falls_through) = (Vec::new(), Vec::new(), true);
        match operator {
            Operator::Block { .. } | Operator::TryTable { .. } | Operator::Try { .. } => {
                labels.push(Label::default())
            }
            Operator::Loop { .. } => labels.push(Label { head: Some(after), ..Label::default() }),
            Operator::If { .. } => labels.push(Label { fork: Some(at), ..Label::default() }),
            Operator::Else => {
                arriving.extend(labels.last_mut().and_then(|label| label.fork.take()));
                (depths, falls_through) = (vec![0], false);
            }
            Operator::End => {
                let label = labels.pop().unwrap_or_default();
                arriving.extend(label.leaving.into_iter().chain(label.fork));
            }
            Operator::BrIf { relative_depth } => depths.push(relative_depth),
            Operator::Br { relative_depth } => {
                (depths, falls_through) = (vec![relative_depth], false)
            }
            Operator::BrTable { targets } => {
                depths.extend(targets.targets().flatten().chain([targets.default()]));
                falls_through = false;
            }
            Operator::Return
            | Operator::Unreachable
            | Operator::ReturnCall { .. }
            | Operator::ReturnCallIndirect { .. } => {
                falls_through = false;
            }
            _ => {}
        }
        next.entry(at).or_default().extend(falls_through.then_some(after));
        for from in arriving {
            next.entry(from).or_default().push(after);
        }
        for depth in depths {
            match labels.iter_mut().nth_back(depth as usize) {
                Some(Label { head: Some(head), .. }) => next.entry(at).or_default().push(*head),
                Some(label) => label.leaving.push(at),
                None => {}
            }
        }
    }
    Ok(next)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(disassembly: Disassembly) -> Vec<(u64, String, Option<Vec<u64>>)> {
        let mut rows: Vec<_> =
            disassembly.into_iter().map(|(at, decoded)| (at, decoded.text, decoded.next)).collect();
        rows.sort();
        rows
    }

    #[test]
    fn an_x86_loop_leads_back_to_its_start() {
        let rows = listed(x86_64(&[0xff, 0xc8, 0x75, 0xfc, 0xff, 0xe0], 0x100));
        assert_eq!(rows[0], (0x100, "dec eax".to_owned(), Some(vec![0x102])));
        assert_eq!(rows[1], (0x102, "jne 0x100".to_owned(), Some(vec![0x104, 0x100])));
        assert_eq!(rows[2], (0x104, "jmp rax".to_owned(), None));
    }

    #[test]
    fn each_kind_of_arm_branch_has_its_target() {
        // These are subs, b.ne, cbz, tbnz, b and ret. Each branch goes to the first word.
        let words =
            [0xf100_0400_u32, 0x54ff_ffe1, 0xb4ff_ffc0, 0x3707_ffa0, 0x17ff_fffc, 0xd65f_03c0];
        let rows = listed(aarch64(&words.map(u32::to_le_bytes).concat(), 0x100));
        let next: Vec<_> = rows.into_iter().map(|(_, _, next)| next.unwrap()).collect();
        let expected: [&[u64]; 6] =
            [&[0x104], &[0x108, 0x100], &[0x10c, 0x100], &[0x110, 0x100], &[0x100], &[]];
        assert_eq!(next, expected);
    }
}

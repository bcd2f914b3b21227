//! Reads what `--print-wasm-code` prints: where each function's machine code is, how control flows
//! through it, and which operators some of its instructions came from.

use std::collections::BTreeMap;
use std::io::BufRead;

/// One compilation of a function.
#[derive(Default)]
pub struct Code {
    pub function: u32,
    pub name: String,
    pub bytes: u32,
    pub instructions: Vec<Instruction>,
    /// Pairs of an offset in this code and an offset in the function's body, sorted by the first.
    pub positions: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instruction {
    pub offset: u32,
    pub flow: Flow,
}

/// Where control goes after an instruction. A target is an offset in the same code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Next,
    Branch(u32),
    Jump(u32),
    Return,
    /// A trap, or a jump to an address that is computed or elsewhere.
    Unknown,
    /// Aligns the instruction after it.
    Padding,
}

/// The compiled functions, keyed by the address at which their code starts.
pub type Listing = BTreeMap<u64, Code>;

#[derive(PartialEq)]
enum Section {
    Instructions,
    Positions,
    Other,
}

/// Parses the listing, and skips whatever is not as expected.
pub fn read(text: impl BufRead) -> Listing {
    let mut listing = Listing::new();
    let (mut code, mut start, mut section) = (None::<Code>, None, Section::Other);
    let mut name = String::new();
    for line in text.split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        if line == "--- WebAssembly code ---" {
            (code, start, name) = (None, None, String::new());
        } else if let Some(stated) = line.strip_prefix("name: ") {
            stated.clone_into(&mut name);
        } else if let Some(Ok(function)) = line.strip_prefix("index: ").map(str::parse) {
            code = Some(Code { function, name: std::mem::take(&mut name), ..Code::default() });
        } else if line == "--- End code ---" {
            listing.extend(start.take().zip(code.take()));
        } else if line.is_empty() {
            section = Section::Other;
        } else if line == "Source positions:" {
            section = Section::Positions;
        } else if let Some(code) = &mut code {
            if let Some(rest) = line.strip_prefix("Instructions (size = ") {
                let digits = rest.split(|c: char| !c.is_ascii_digit()).next();
                code.bytes = digits.and_then(|digits| digits.parse().ok()).unwrap_or(0);
                section = Section::Instructions;
            } else if section == Section::Instructions {
                code.instructions.extend(instruction(&line, &mut start, code.bytes));
            } else if section == Section::Positions {
                code.positions.extend(position(&line));
            }
        }
    }
    listing
}

pub fn address(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

fn position(line: &str) -> Option<(u32, u32)> {
    let mut words = line.split_ascii_whitespace();
    Some((u32::from_str_radix(words.next()?, 16).ok()?, words.next()?.parse().ok()?))
}

/// Parses a line of x86-64 or Arm64: an address, an offset, the bytes and then the assembly.
fn instruction(line: &str, start: &mut Option<u64>, bytes: u32) -> Option<Instruction> {
    let mut words = line.split_ascii_whitespace();
    let at = address(words.next()?)?;
    let start = *start.get_or_insert(at);
    let inside = |at: u64| u32::try_from(at.checked_sub(start)?).ok().filter(|&at| at < bytes);
    let mnemonic = words.nth(2)?;
    let mut target = || words.find_map(|word| inside(address(word.trim_end_matches(')'))?));
    let is_branch =
        ["j", "b.", "cbz", "cbnz", "tbz", "tbnz"].map(|start| mnemonic.starts_with(start));
    let flow = match mnemonic {
        "jmp" | "b" => target().map_or(Flow::Unknown, Flow::Jump),
        "ret" | "retl" => Flow::Return,
        "int3" | "int3l" | "ud2" | "brk" | "br" => Flow::Unknown,
        "nop" => Flow::Padding,
        _ if is_branch.contains(&true) => target().map_or(Flow::Next, Flow::Branch),
        _ => Flow::Next,
    };
    Some(Instruction { offset: inside(at)?, flow })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTING: &str = "\
--- WebAssembly code ---
name: spin
index: 24
kind: wasm function
compiler: TurboFan
Body (size = 64 = 52 + 12 padding)
Instructions (size = 32)
0x5d480     0  55                   push rbp
0x5d481     1  0f85fd000000         jnz 0x5d490  <+0x10>
0x5d487     7  e878a1ffff           call 0x57750  (jump table)
0x5d48c     c  c3                   retl
0x5d490    10  ebf9                 jmp 0x5d487  <+0x7>

Protected instructions:
 pc offset
        18

Source positions:
 pc offset  position
         7        16
        10        40  statement

RelocInfo (size = 3)
0x5d488  wasm stub call  (0x57750)

--- End code ---
";

    #[test]
    fn a_function_has_its_flow_and_positions_and_one_cut_short_is_left_out() {
        let cut_short = LISTING[..LISTING.len() - 20].replace("0x5d4", "0x6d4");
        let listing = read(format!("{LISTING}{cut_short}").as_bytes());
        assert_eq!(Vec::from_iter(listing.keys()), [&0x5d480]);
        let code = &listing[&0x5d480];
        assert_eq!((code.function, &*code.name, code.bytes), (24, "spin", 32));
        assert_eq!(code.positions, [(7, 16), (16, 40)]);
        assert_eq!(
            Vec::from_iter(code.instructions.iter().map(|each| each.flow)),
            [Flow::Next, Flow::Branch(16), Flow::Next, Flow::Return, Flow::Jump(7)]
        );
    }
}

//! A hot loop of many short turns over consecutive memory, with no vector instruction.

use crate::analysis::findings::hot_loops::{HotLoop, TIGHT, is_call, mnemonic};
use crate::analysis::findings::{Claim, Evidence, Kind};

const LEAST_TURNS: f64 = 8.0;

pub struct ScalarLoop;

impl Kind for ScalarLoop {
    fn name(&self) -> &'static str {
        "scalar-loop"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        let claim = |found: &HotLoop| {
            // A multiplication on each turn is mostly a hash, whose steps wait for one another.
            let is_plain = 2 * found
                .runs_of(|text| is_call(text) || mnemonic(text).contains("mul"))
                < found.turns;
            let is_scalar = found.body.iter().all(|(instruction, _)| !instruction.is_vector);
            let is_tight = found.turns_an_entry() >= LEAST_TURNS && found.native_length() <= TIGHT;
            (is_plain && is_scalar && is_tight && reads_in_order(found)).then(|| Claim {
                covered: found.covered(),
                title: "A loop takes one item a turn",
                evidence: format!("{}, and none is a vector instruction.", found.shape()),
                change: "Take several items a turn: `memchr` for a search, or \
                         `chunks_exact` with no early exit inside a chunk.",
            })
        };
        evidence.loops.iter().filter_map(claim).collect()
    }
}

/// Whether the loop steps a register or a local by a constant, and loads through it.
fn reads_in_order(found: &HotLoop) -> bool {
    let texts: Vec<&str> = found.body.iter().map(|(instruction, _)| &*instruction.text).collect();
    let words = |text: &'_ str| {
        Vec::from_iter(
            text.split(|sign: char| !sign.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .map(str::to_owned),
        )
    };
    let is_number = |word: &str| word.starts_with(|sign: char| sign.is_ascii_digit());
    let steps = |text: &&str| match &words(text)[..] {
        [operation, register] if operation == "inc" => Some(register.clone()),
        [operation, register, .., step]
            if ["add", "lea"].contains(&&**operation)
                && is_number(step)
                && !text.contains("ptr") =>
        {
            Some(register.clone())
        }
        _ => None,
    };
    let stepped: Vec<String> = texts.iter().filter_map(steps).collect();
    let addresses = texts
        .iter()
        .filter(|text| mnemonic(text) != "lea")
        .filter_map(|text| Some(text.split_once('[')?.1));
    let natively = addresses.clone().any(|address| {
        address.contains("], #") || words(address).iter().any(|word| stepped.contains(word))
    });

    let steps_local = |code: &&[&str]| {
        code[0].starts_with("local.get") && code[1].starts_with("i32.const") && code[2] == "i32.add"
    };
    let locals: Vec<&str> = texts
        .windows(4)
        .filter(steps_local)
        .filter(|code| code[3].starts_with("local."))
        .map(|code| code[0])
        .collect();
    natively
        || texts.windows(4).any(|code| {
            code[3].contains(".load") && code[..3].iter().any(|text| locals.contains(text))
        })
}

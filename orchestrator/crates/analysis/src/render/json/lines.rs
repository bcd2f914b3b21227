//! The JSON of `lines`.

use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::BackendName;

use super::{Amount, Caveat, Measure, VERSION, Version, caveats};
use crate::analysis::{self, FileLines};

/// One function's cost by source line.
#[derive(Serialize, JsonSchema)]
pub struct Lines {
    schema: Version,
    name: String,
    columns: Vec<LineColumn>,
    files: Vec<SourceFile>,
    /// With `--asm`, the code in each physical function that holds this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    machine_code: Vec<MachineCode>,
    /// What `why` finds in this function.
    findings: Vec<super::why::Advised>,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct LineColumn {
    backend: Option<BackendName>,
    #[serde(flatten)]
    measure: Measure,
    /// The function's cumulative value, which its lines add up to.
    value: Amount,
    /// Of the whole profile.
    total: Amount,
}

#[derive(Serialize, JsonSchema)]
struct SourceFile {
    /// Empty where it is unknown.
    path: String,
    lines: Vec<SourceLine>,
}

#[derive(Serialize, JsonSchema)]
struct SourceLine {
    line: Option<u32>,
    text: Option<String>,
    /// One for each column, with all that the line calls.
    values: Vec<Amount>,
    /// The part of each value that is in code with no line of its own, if any is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inferred: Vec<Amount>,
}

#[derive(Serialize, JsonSchema)]
struct MachineCode {
    backend: BackendName,
    /// The physical function, which is another where this one was inlined.
    within: String,
    instructions: Vec<Instruction>,
    loops: Vec<Loop>,
}

#[derive(Serialize, JsonSchema)]
struct Instruction {
    /// The address in the program, or the offset in the module.
    address: u64,
    text: String,
    line: Option<u32>,
    inferred: bool,
    /// The function that the instruction was inlined from, if any.
    inlined: Option<String>,
    vector: bool,
    /// The sampled time, with that of whatever the instruction calls.
    cpu_ns: i64,
    runs: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Loop {
    /// The address at which each turn starts.
    head: u64,
    /// The addresses of its instructions, with those of inner loops.
    addresses: Vec<u64>,
    turns: Option<u64>,
}

impl From<&analysis::MachineCode> for MachineCode {
    fn from(code: &analysis::MachineCode) -> Self {
        let instruction = |own: &analysis::CostedInstruction| {
            let (_, line) = own.place.as_ref()?;
            Some(Instruction {
                address: own.address,
                text: own.text.clone(),
                line: (*line > 0).then_some(*line),
                inferred: own.is_inferred,
                inlined: own.inlined.clone(),
                vector: own.is_vector,
                cpu_ns: own.cpu_ns,
                runs: own.runs,
            })
        };
        let loops = code
            .loops
            .iter()
            .filter(|found| code.members(found).any(|member| member.place.is_some()));
        let loops = loops.map(|found| Loop {
            head: code.instructions[found.head].address,
            addresses: code.members(found).map(|member| member.address).collect(),
            turns: code.turns(found),
        });
        Self {
            backend: code.backend,
            within: code.within.clone(),
            instructions: code.instructions.iter().filter_map(instruction).collect(),
            loops: loops.collect(),
        }
    }
}

impl From<&analysis::Lines<'_>> for Lines {
    fn from(lines: &analysis::Lines) -> Self {
        let column = |column: &analysis::LineColumn| LineColumn {
            backend: column.backend,
            measure: column.metric.into(),
            value: Amount::new(column.value, column.metric),
            total: Amount::new(column.total, column.metric),
        };
        let amounts = |values: &Vec<i64>| {
            values
                .iter()
                .zip(&lines.columns)
                .map(|(value, column)| Amount::new(*value, column.metric))
                .collect()
        };
        let file = |file: &FileLines| {
            let line = |(&line, values): (&u32, &Vec<i64>)| SourceLine {
                line: (line > 0).then_some(line),
                text: file.text_of(line).map(str::to_owned),
                values: amounts(values),
                inferred: file.inferred.get(&line).map(amounts).unwrap_or_default(),
            };
            SourceFile { path: file.path.clone(), lines: file.values.iter().map(line).collect() }
        };
        Self {
            schema: VERSION,
            name: lines.function.clone(),
            columns: lines.columns.iter().map(column).collect(),
            files: lines.files.iter().map(file).collect(),
            machine_code: lines.machine_code.iter().map(Into::into).collect(),
            findings: lines.findings.iter().map(Into::into).collect(),
            caveats: caveats(&lines.caveats),
        }
    }
}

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
}

impl From<&analysis::Lines<'_>> for Lines {
    fn from(lines: &analysis::Lines) -> Self {
        let column = |column: &analysis::LineColumn| LineColumn {
            backend: column.backend,
            measure: column.metric.into(),
            value: Amount::new(column.value, column.metric),
            total: Amount::new(column.total, column.metric),
        };
        let file = |file: &FileLines| {
            let line = |(&line, values): (&u32, &Vec<i64>)| SourceLine {
                line: (line > 0).then_some(line),
                text: file.text_of(line).map(str::to_owned),
                values: (values.iter().zip(&lines.columns))
                    .map(|(value, column)| Amount::new(*value, column.metric))
                    .collect(),
            };
            SourceFile { path: file.path.clone(), lines: file.values.iter().map(line).collect() }
        };
        Self {
            schema: VERSION,
            name: lines.function.clone(),
            columns: lines.columns.iter().map(column).collect(),
            files: lines.files.iter().map(file).collect(),
            caveats: caveats(&lines.caveats),
        }
    }
}

//! What `guide` says. A test runs its commands in order, with FUNCTION and IDEA filled in.

use json::{ExitCode, GuideStep, JsonKey};

use super::document::{Block, Document, Role, Table};
use super::{Page, json};

pub struct Guide;

const STEPS: [GuideStep; 6] = [
    GuideStep {
        title: "Fix the workload",
        text: "One input, the same work and the same output in every run, for 0.1 to 1 s. Call your library from \
               `run` in twinprof/workload/src/main.rs, and return the result. With \
               benchmarks, skip `init` and add `--bench B --case C` to record, budget and ab; `twinprof benches` names \
               them. For a wasm-bindgen package, add `--script FILE.mjs` instead.",
        commands: &["twinprof init"],
    },
    GuideStep {
        title: "Record",
        text: "Then commit, so that HEAD is what you compare with.",
        commands: &["twinprof record both before", "twinprof budget set"],
    },
    GuideStep {
        title: "Read",
        text: "`why` says what to change. Where it has nothing, take the function with the most charged cost. Read each caveat (!) first, and look up what has been tried.",
        commands: &[
            "twinprof why",
            "twinprof summary before --backend wasm",
            "twinprof callers before FUNCTION",
            "twinprof lines before FUNCTION",
            "twinprof ledger FUNCTION",
        ],
    },
    GuideStep {
        title: "Change one thing",
        text: "In the library, and never in the workload.",
        commands: &[],
    },
    GuideStep {
        title: "Prove it",
        text: "Only FASTER is a win. NO CHANGE SHOWN is none, whatever the sign, and running it again until it \
               says otherwise finds luck. The note goes into the ledger with its result.",
        commands: &["twinprof ab --fail-on-worse --note IDEA"],
    },
    GuideStep {
        title: "Lock it in, or note the failure",
        text: "After a win, tighten the budget, and commit with the line that `ab` gives. Otherwise undo the edit, and \
               commit the ledger, so that nobody tries it again. Go on from step 2's `record`.",
        commands: &["twinprof budget tighten", "twinprof budget check"],
    },
];

const EXIT_CODES: [ExitCode; 4] = [
    ExitCode { code: 0, meaning: "Done, perhaps with caveats" },
    ExitCode { code: 1, meaning: "A gate failed: worse, over budget, or other output" },
    ExitCode { code: 2, meaning: "Bad usage or input; the message has the remedy" },
    ExitCode { code: 3, meaning: "The build, the workload or a profiler failed" },
];

const JSON_KEYS: [JsonKey; 6] = [
    JsonKey {
        command: "summary",
        path: ".[].functions[].charged",
        meaning: "Its cost, of .[].total",
    },
    JsonKey { command: "summary", path: ".[].caveats", meaning: "Each has a code and a message" },
    JsonKey {
        command: "ab",
        path: ".comparisons[].total.verdict",
        meaning: "better, worse, same or unclear",
    },
    JsonKey {
        command: "ab",
        path: ".comparisons[].metric",
        meaning: "cpu or wall is time; instructions is work",
    },
    JsonKey { command: "ab", path: ".worse_because", meaning: "Null if the gate passes" },
    JsonKey { command: "ab", path: ".commit_line", meaning: "For the commit message" },
];

impl Page for Guide {
    type Json = json::Guide;

    fn document(&self) -> Document {
        let mut document = Vec::new();
        for (number, GuideStep { title, text, commands }) in (1..).zip(STEPS) {
            document
                .push(Block::Heading(vec![format!("{number}. {title}")], vec![text.to_owned()]));
            let commands = Vec::from_iter(commands.iter().map(|command| (*command).to_owned()));
            document.extend((!commands.is_empty()).then_some(Block::Code(commands)));
        }
        let codes = EXIT_CODES.map(|exit| vec![exit.code.to_string().into(), exit.meaning.into()]);
        let keys =
            JSON_KEYS.map(|key| vec![key.command.into(), key.path.into(), key.meaning.into()]);
        let texts = |titles: &'static [&str]| titles.iter().map(|title| (*title, Role::Text));
        document.push(Block::Table(Table::new(texts(&["exit code", "means"]), codes)));
        document.push(Block::Table(Table::new(texts(&["--format json", "read", "is"]), keys)));
        document
    }

    fn json(&self) -> Self::Json {
        json::Guide::new(&STEPS, &EXIT_CODES, &JSON_KEYS)
    }
}

//! `twinprof --help`.

use twinprof_analysis::render::{self, Question};
use twinprof_model::system::terminal::Look;

const ABOUT: &str = "Profile one workload natively, in wasmtime and in V8, in terms of your library's own functions.";

#[rustfmt::skip]
pub const QUESTIONS: [Question; 6] = [
    Question { text: "Where do I start?", commands: &[
        ("benches", "Measure the cases of your benchmarks, unedited"),
        ("init", "Add a workload to a library that has none"),
        ("guide", "The working loop, in a page"),
        ("doctor", "What this machine lacks, and how to mend it"),
    ]},
    Question { text: "Where does the time go?", commands: &[
        ("why", "What to change, and the most that it can gain"),
        ("record both before", "Profile natively and on wasm, as the capture `before`"),
        ("summary before", "The costliest functions, also of another tool's file"),
        ("callers before parse", "Who causes a function's cost, and what it calls"),
        ("lines before parse", "Its source, with each line's cost"),
        ("backends before", "What is slower on wasm, and why"),
    ]},
    Question { text: "Did my change help?", commands: &[
        ("ab", "Prove it: time HEAD against the working tree"),
        ("diff before after", "See where the cost moved"),
        ("budget check", "Hold exact counts under a ceiling, in CI"),
        ("bisect v1.0.0", "Find the commit that made it slower"),
        ("ledger parse", "What was tried before"),
    ]},
    Question { text: "Can it be smaller, and does it scale?", commands: &[
        ("size", "Whose bytes ship"),
        ("tune", "Search the build settings"),
        ("scale", "Find a quadratic function"),
        ("resources", "Find a leak of memory, threads or descriptors"),
    ]},
    Question { text: "How do I share it?", commands: &[
        ("report before -o r.html", "A page; .md for a pull request, .svg for a flame graph"),
        ("convert before -o p.pb.gz", "A file for another viewer"),
    ]},
    Question { text: "What else?", commands: &[
        ("list", "The named captures"),
        ("clean", "Remove twinprof's builds"),
        ("completions bash", "A completion script for your shell"),
    ]},
];

const CLOSING: [&str; 3] = [
    "After a command, --help lists its flags. Each takes --color auto|always|never.",
    "A capture is a file's path if it holds `/` or `.` (`-` is stdin), and otherwise a name.",
    "Exit codes: 0 done; 1 a gate failed; 2 bad usage or input; 3 a build, workload or profiler failed.",
];

pub fn text(look: Look) -> String {
    render::help(ABOUT, &QUESTIONS, &CLOSING, look)
}

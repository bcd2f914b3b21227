//! What a bare `twinprof` says in a project.

use twinprof_model::system::terminal::Look;
use twinprof_model::system::text::shell_word;

use super::document::{Block, Cell, Role, Table};
use super::text;

const NEEDS_SCRIPT: &str = "To profile it in V8, write a bench.mjs that calls it:";
const SCRIPT: &str = "export default (pkg) => pkg.yourFunction(\"input\");";

#[derive(Default)]
pub struct Overview {
    pub project: String,
    /// The workloads that twinprof.toml defines.
    pub workloads: Vec<String>,
    pub has_default_workload: bool,
    /// The benchmark suites, each as a package's name and a bench's name.
    pub suites: Vec<(String, String)>,
    /// The workspace has several packages.
    pub needs_package: bool,
    pub bindgen_packages: Vec<String>,
    pub captures: Vec<String>,
    pub budgets: Vec<String>,
}

pub fn overview(found: &Overview, look: Look) -> String {
    let suites = Vec::from_iter(found.suites.iter().map(|(_, bench)| bench.clone()));
    let kinds = [
        ("workloads", &found.workloads),
        ("benchmark suites", &suites),
        ("wasm-bindgen packages", &found.bindgen_packages),
        ("captures", &found.captures),
        ("budgets", &found.budgets),
    ];
    let row = |(kind, names): (&str, &Vec<String>)| {
        (!names.is_empty()).then(|| vec![kind.into(), Cell::Text(names.join(", "))])
    };
    let rows = Vec::from_iter(kinds.into_iter().filter_map(row));
    let (answer, commands) = advice(found);
    let mut document = vec![Block::Heading(vec![found.project.clone()], vec![answer.to_owned()])];
    document.extend((answer == NEEDS_SCRIPT).then(|| Block::Code(vec![SCRIPT.to_owned()])));
    document
        .extend((!rows.is_empty()).then(|| Block::Table(Table::new([("", Role::Text); 2], rows))));
    document.push(Block::Next(
        commands
            .into_iter()
            .chain(["twinprof guide".to_owned(), "twinprof --help".to_owned()])
            .collect(),
    ));
    text::write(&document, look)
}

fn advice(found: &Overview) -> (&'static str, Vec<String>) {
    let flag = |flag: &str, value: &str, is_needed: bool| {
        if is_needed { format!(" {flag} {}", shell_word(value)) } else { String::new() }
    };
    let check = (!found.budgets.is_empty()).then(|| "twinprof budget check".to_owned());
    if let Some(workload) = found.workloads.first() {
        let which = flag("-w", workload, !found.has_default_workload);
        let steps = ["record both", "why"].map(|command| format!("twinprof {command}{which}"));
        ("It is set up for twinprof.", steps.into_iter().chain(check).collect())
    } else if let Some((package, _)) = found.suites.first() {
        let which = flag("-p", package, found.needs_package);
        let steps = ["benches", "why"].map(|command| format!("twinprof {command}{which}"));
        ("Its benchmarks can be measured as they are.", steps.into_iter().chain(check).collect())
    } else if let Some(package) = found.bindgen_packages.first() {
        let package = flag("-p", package, found.needs_package);
        (
            NEEDS_SCRIPT,
            vec![
                format!("twinprof record both{package} --script bench.mjs"),
                format!("twinprof size --lib --backend wasm{package}"),
            ],
        )
    } else {
        (
            "It has no workload yet: a small program that calls the library.",
            vec!["twinprof init".to_owned()],
        )
    }
}

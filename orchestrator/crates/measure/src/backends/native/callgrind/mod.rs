//! Counts a native program's instructions and calls exactly, under Valgrind's callgrind.
//!
//! The shim has callgrind write its counters at each boundary, so each part of its file is one
//! interval of the run's timeline. `file` reads the parts that count, and `stacks` makes samples of
//! them.

mod file;
mod stacks;

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;
use object::{Object, ObjectSection};
use twinprof_model::profile::{CaveatKind, CountedSystem, CountingFacts, Finding, ProfileBuilder};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::failure::brief;
use twinprof_model::system::scratch::Scratch;
use twinprof_model::system::{process, text};
use twinprof_platform::{Os, System as _};

use crate::capture::launcher::{self, Plan};
use crate::instrument::{CountRequest, Counted, SEED_SOURCES};
use crate::project::artifact::Artifact;

/// A program contains this text if its shim starts the counting itself. wasm-shim/src/channel.rs
/// has the other end.
const STARTS_COUNTING: &[u8] = b"twinprof counts from here";
/// Parts of the names of code whose counts vary with hash seeds or thread order, which nothing
/// fixes natively. They show up even if the seed was drawn or the thread started in `setup`.
const VARIES: [&str; 5] = ["hashbrown::", "ahash::", "::sys::thread::", "start_thread", "futex"];
/// Each call stack of up to this many functions has counters of its own.
const CALLERS: u32 = 64;
/// The simulated caches have fixed sizes, so that two machines simulate the same processor.
const SIMULATION: [&str; 5] = [
    "--cache-sim=yes",
    "--branch-sim=yes",
    "--I1=32768,8,64",
    "--D1=32768,8,64",
    "--LL=8388608,16,64",
];
/// A child that takes less CPU time than this has hardly done more than start.
const CHILDREN_NS: u64 = 20_000_000;

const REMEDY: &str = "Install valgrind, from your system's packages or from conda-forge";

pub fn version() -> Result<&'static str> {
    static VERSION: OnceLock<Option<String>> = OnceLock::new();
    ensure!(Os::HAS_LINUX_TOOLS, "native counts need Valgrind, which runs only on Linux");
    let version =
        VERSION.get_or_init(|| process::answer(Command::new("valgrind").arg("--version")));
    version.as_deref().with_context(|| format!("native counts need Valgrind. {REMEDY}"))
}

pub fn examine() -> Finding {
    let count_nothing = || {
        let scratch = Scratch::new()?;
        let plan = Plan::new("true".as_ref(), process::QUICK_PROBE);
        version().and_then(|version| {
            launcher::run_once(&under_callgrind(plan, &scratch, &[])).map(|_| version)
        })
    };
    match count_nothing() {
        Ok(version) => Finding::fine("native counts", format!("counts with {version}")),
        Err(_) if !Os::HAS_LINUX_TOOLS => {
            Finding::gap("native counts", "Valgrind runs only on Linux", "Use wasm's counts here")
        }
        Err(_) => Finding::gap("native counts", "Valgrind's callgrind does not run", REMEDY),
    }
}

/// Adds exact metrics to `builder`. A failure costs only those, and the facts say why.
pub fn count(
    artifact: &Artifact,
    plan: Plan,
    request: CountRequest,
    builder: &mut ProfileBuilder,
) -> Counted {
    try_count(artifact, plan, request, builder).unwrap_or_else(|error| {
        let facts =
            CountingFacts { why_no_instructions: Some(brief(&error)), ..CountingFacts::default() };
        Counted { facts, may_vary: false, caveat: None }
    })
}

fn try_count(
    artifact: &Artifact,
    plan: Plan,
    request: CountRequest,
    builder: &mut ProfileBuilder,
) -> Result<Counted> {
    version()?;
    let name = artifact.path().file_name().unwrap_or_default().display().to_string();
    let bytes = artifact.read()?;
    let copy =
        artifact.files.temporary(&name, |copy| hide_debug_info(artifact.path(), &bytes, copy))?;
    let mut options = Vec::new();
    options.extend(memmem::find(&bytes, STARTS_COUNTING).map(|_| "--instr-atstart=no"));
    options.extend(SIMULATION.iter().filter(|_| request.simulates));

    let scratch = Scratch::new()?;
    let plan = under_callgrind(Plan { program: copy.clone().into(), ..plan }, &scratch, &options);
    let finished = launcher::run_once(&plan);
    let log = text::read(&scratch.file("log")).unwrap_or_default();
    let report =
        finished.or_else(|error| explain_unknown_instruction(&log, artifact).and(Err(error)))?;

    ensure!(
        report.usage.children_cpu_ns < CHILDREN_NS,
        "the workload starts other processes, whose work Valgrind does not count"
    );
    let counters = File::open(scratch.file(&format!("counters.{}", report.pid)));
    let counters = BufReader::new(counters.context("callgrind wrote no counters")?);
    let spans = report.timeline.spans();
    let phases = spans.iter().map(|span| (span.after_boundaries, span.phase.clone())).collect();
    let counters = file::read(counters, &phases).context("cannot read callgrind's counters")?;
    let has_boundaries = spans.iter().any(|span| span.after_boundaries > 0);
    let caveat = (counters.is_one_part && has_boundaries).then(|| {
        CaveatKind::CountedWhole
            .says("This copy of the shim marks nothing for Valgrind, so the native counts are of the whole process, with `setup` and without phases.")
            .with_remedy("Run `twinprof init --update-shim`.")
    });

    let is_program = |object: &&PathBuf| object.canonicalize().ok() == copy.canonicalize().ok();
    let program = counters.objects.iter().position(|object| is_program(&object));
    let ran = stacks::add_samples(&counters, program, artifact, request, builder);
    let is_varying =
        |name: &str| SEED_SOURCES.iter().chain(&VARIES).any(|part| name.contains(part));
    let facts = CountingFacts {
        time: Some(report.timeline.total().timing()),
        contexts: counters.phases.values().map(|graph| graph.own.len()).sum(),
        output: report.native_facts().output,
        usual_size: report.outcome.usual_size,
        system: Some(system(&log, artifact)),
        code_runs: program
            .filter(|_| request.by_address)
            .map(|program| counters.code_runs(program))
            .unwrap_or_default(),
        ..CountingFacts::default()
    };
    Ok(Counted { facts, may_vary: ran.iter().any(|name| is_varying(name)), caveat })
}

fn under_callgrind(plan: Plan, scratch: &Scratch, options: &[&str]) -> Plan {
    // Valgrind fills in what follows a `%` in a file's name.
    let folder = scratch.path().display().to_string().replace('%', "%%");
    let files =
        [format!("--log-file={folder}/log"), format!("--callgrind-out-file={folder}/counters.%p")];
    let fixed = "--command-line-only=yes --tool=callgrind --verbose --vgdb=no --fair-sched=try --demangle=no \
                 --child-silent-after-fork=yes --dump-instr=yes --dump-line=no --combine-dumps=yes \
                 --compress-pos=no --compress-mangled=yes --separate-recs=1";
    let callers = format!("--separate-callers={CALLERS}");
    let words = fixed.split_whitespace().chain(options.iter().copied()).map(str::to_owned);
    let words = words.chain(files).chain([callers]).map(Into::into);
    let arguments = words.chain([plan.program]).chain(plan.arguments).collect();
    Plan { program: "valgrind".into(), arguments, ..plan }
}

/// Copies the program with its DWARF sections renamed, because reading them would take Valgrind
/// longer than most cases run. Everything keeps its address.
fn hide_debug_info(original: &Path, bytes: &[u8], copy: &Path) -> Result<()> {
    let names = object::File::parse(bytes)?
        .section_by_name(".shstrtab")
        .and_then(|table| table.file_range());
    let (start, length) = names.unwrap_or_default();
    let mut hidden = bytes.to_vec();
    for at in memmem::find_iter(&bytes[start as usize..][..length as usize], ".debug_") {
        hidden[start as usize + at] = b'_';
    }
    fs::write(copy, hidden)?;
    Ok(fs::set_permissions(copy, original.metadata()?.permissions())?)
}

/// Fails, naming the instruction and the flag, if the log says that Valgrind met one that it lacks.
fn explain_unknown_instruction(log: &str, artifact: &Artifact) -> Result<()> {
    let Some((_, rest)) = log.split_once("unhandled instruction") else { return Ok(()) };
    let spelled = rest.lines().next().unwrap_or_default().trim_start_matches(" bytes:").trim();
    let bytes =
        spelled.split(' ').filter_map(|byte| u8::from_str_radix(byte.strip_prefix("0x")?, 16).ok());
    let instruction = twinprof_formats::symbols::x86_64_mnemonic(&bytes.collect::<Vec<_>>());
    let recipe = artifact.facts.recipe.iter();
    let flags = recipe.flat_map(|recipe| recipe.rustflags.iter().chain(&recipe.added_rustflags));
    let flags: Vec<&str> =
        flags.map(String::as_str).filter(|flag| flag.contains("target-")).collect();
    let cause = match &flags[..] {
        [] => "The code uses it without asking the processor; test for its feature at run time"
            .to_owned(),
        _ => {
            format!("It comes of `{}`; x86-64-v3 is the most that can be counted", flags.join(" "))
        }
    };
    bail!("Valgrind lacks the instruction {}. {cause}", instruction.as_deref().unwrap_or(spelled))
}

fn system(log: &str, artifact: &Artifact) -> CountedSystem {
    let after =
        |label: &'static str| log.lines().filter_map(move |line| Some(line.split_once(label)?.1));
    let features = after("Arch and hwcaps: ").next().and_then(|line| line.rsplit(' ').next());
    let libraries = after("Reading syms from ")
        .filter(|path| path.contains("/libc.") || path.contains("/libc-"));
    let digest =
        libraries.flat_map(fs::read).fold(Hasher::new(), |digest, bytes| digest.add(&bytes));
    CountedSystem {
        triple: artifact
            .facts
            .recipe
            .as_ref()
            .map(|recipe| recipe.triple.clone())
            .unwrap_or_default(),
        features: features.unwrap_or_default().to_owned(),
        c_library: digest.hex(),
    }
}

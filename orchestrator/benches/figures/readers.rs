//! Reading large profiles, beside the formats' own tools.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;

use crate::support::{Outcome, Sandbox, go_pprof, repository};
use crate::usage::{Usage, fastest};

const STACKS: usize = 300_000;
const DEPTH: usize = 30;
const FUNCTIONS: u64 = 20_000;
const TEXT_BYTES: u64 = 200_000_000;
/// A long recording sees the same stacks again and again.
const TEXT_STACKS: u64 = 40_000;
const ROUNDS: usize = 3;

/// Stacks share their first frames, as real ones do, and differ more toward the leaf.
fn stack(number: u64) -> impl DoubleEndedIterator<Item = u64> {
    (0..DEPTH as u64).map(move |depth| {
        let branch = number % (1 << (depth + 1).min(20));
        (branch * 64 + depth + 1)
            .pow(2)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(25)
            .wrapping_mul(0x2545_f491_4f6c_dd1d)
            % FUNCTIONS
    })
}

/// From 10 to 120 frames, which have little in common beyond the first few.
fn varied_stack(number: u64) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(number);
    (0..random.u64(10..=120))
        .map(|depth| if depth < 4 { depth } else { random.u64(..FUNCTIONS) })
        .collect()
}

fn name(function: u64) -> String {
    format!("library::module_{}::Type::function_{function}", function % 97)
}

fn write_pprof(sandbox: &Sandbox, file: &str, stacks: usize, stack: fn(u64) -> Vec<u64>) {
    let mut out = BufWriter::new(File::create(sandbox.path("stacks.folded")).unwrap());
    for number in 0..stacks as u64 {
        writeln!(
            out,
            "{} {}",
            Vec::from_iter(stack(number).into_iter().map(name)).join(";"),
            1 + number % 7
        )
        .unwrap();
    }
    drop(out);
    sandbox.run(&format!("convert stacks.folded -o {file}")).succeeded();
}

/// Writes stacks of 20 to 40 frames, each of which shares its outer frames with the one before. Its
/// ids are sparse and its records are interleaved, as twinprof's own writer never has them.
fn write_wandering(sandbox: &Sandbox, file: &str) {
    fn varint(number: u64) -> Vec<u8> {
        let groups = (64 - number.leading_zeros()).div_ceil(7).max(1);
        let group = |at: u32| (number >> (7 * at)) as u8 & 127 | u8::from(at + 1 < groups) << 7;
        (0..groups).map(group).collect()
    }
    let number = |field: u64, value: u64| [varint(field << 3), varint(value)].concat();
    let record = |field: u64, parts: &[Vec<u8>]| {
        let body = parts.concat();
        [varint(field << 3 | 2), varint(body.len() as u64), body].concat()
    };
    let out = BufWriter::new(File::create(sandbox.path(file)).unwrap());
    let mut out = flate2::write::GzEncoder::new(out, flate2::Compression::default());
    let mut put = |bytes: Vec<u8>| out.write_all(&bytes).unwrap();
    put(record(1, &[number(1, 1), number(2, 2)]));
    put(record(1, &[number(1, 3), number(2, 4)]));
    let (mut random, mut stack) = (fastrand::Rng::with_seed(1), Vec::new());
    let mut is_written = vec![false; FUNCTIONS as usize];
    for _ in 0..STACKS {
        stack.truncate(random.usize(stack.len().saturating_sub(12)..=stack.len()));
        while stack.len() < random.usize(20..40) {
            let function = random.u64(..FUNCTIONS);
            let id = 7 + 3 * function;
            if !std::mem::replace(&mut is_written[function as usize], true) {
                put(record(5, &[number(1, id), number(2, 5 + function)]));
                put(record(4, &[number(1, id), record(4, &[number(1, id)])]));
            }
            stack.push(varint(id));
        }
        let (leaf_first, count): (Vec<_>, _) =
            (stack.iter().rev().cloned().collect(), random.u64(1..4));
        put(record(
            2,
            &[record(1, &leaf_first), record(2, &[varint(count), varint(count * 1_000_000)])],
        ));
    }
    let fixed = ["", "samples", "count", "cpu", "nanoseconds"].map(str::to_owned);
    let names = (0..FUNCTIONS).map(|function| format!("library::m{}::f{function}", function % 97));
    fixed.into_iter().chain(names).for_each(|text| put(record(6, &[text.into_bytes()])));
    out.finish().unwrap().flush().unwrap();
}

fn write_text(sandbox: &Sandbox, file: &str, bytes: u64) {
    let (mut out, mut written) = (BufWriter::new(File::create(sandbox.path(file)).unwrap()), 0);
    for number in 0.. {
        let frames = stack(number * 7919 % TEXT_STACKS).rev().map(|f| {
            format!(
                "\t    {:x} {}+0x{:x} (/usr/bin/app)\n",
                0x5500_0000_0000 + f * 256,
                name(f),
                f % 200
            )
        });
        let sample = format!(
            "app 4242 [001] {}.{:06}:    1001001 cpu-clock: \n{}\n",
            100 + number / 1000,
            number % 1000 * 1000,
            String::from_iter(frames)
        );
        out.write_all(sample.as_bytes()).unwrap();
        written += sample.len() as u64;
        if written >= bytes {
            return;
        }
    }
}

fn inferno() -> Command {
    let root = repository().join("target/peers");
    let program = root.join("bin/inferno-collapse-perf");
    if !program.exists() {
        Outcome::of(
            Command::new("cargo")
                .args([
                    "install",
                    "inferno",
                    "--locked",
                    "--bin",
                    "inferno-collapse-perf",
                    "--root",
                ])
                .arg(root),
        )
        .succeeded();
    }
    Command::new(program)
}

fn row(what: &str, usage: Usage, other: Option<Usage>) {
    let ratios = other.map_or(" | ".to_owned(), |other| {
        format!("{:.3}× | {:.3}×", usage.wall_s / other.wall_s, usage.peak_mb / other.peak_mb)
    });
    println!(
        "| {what} | {:.2} s | {:.2} s | {:.0} MB | {ratios} |",
        usage.wall_s, usage.cpu_s, usage.peak_mb
    );
}

pub fn measure() {
    let sandbox = Sandbox::new();
    write_pprof(&sandbox, "large.pb.gz", STACKS, |number| stack(number).collect());
    write_pprof(&sandbox, "deep.pb.gz", STACKS, varied_stack);
    write_pprof(&sandbox, "tenth.pb.gz", STACKS / 10, |number| stack(number).collect());
    write_wandering(&sandbox, "wandering.pb.gz");
    write_text(&sandbox, "large.txt", TEXT_BYTES);
    write_text(&sandbox, "tenth.txt", TEXT_BYTES / 10);
    let summary = |file: &str| sandbox.command(&format!("summary {file}"));
    let with = |mut command: Command, arguments: &[&str]| {
        command.args(arguments).current_dir(sandbox.path(""));
        command
    };

    crate::table(&[
        "command",
        "wall",
        "CPU",
        "memory",
        "wall, to the row above",
        "memory, likewise",
    ]);
    let peers = [with(go_pprof(), &["-top", "wandering.pb.gz"]), summary("wandering.pb.gz")];
    let [go, ours] = fastest(ROUNDS, peers);
    row("`go tool pprof -top`, 300,000 stacks that wander", go, None);
    row("`summary`", ours, Some(go));
    let [go, ours, tenth] = fastest(
        ROUNDS,
        [
            with(go_pprof(), &["-top", "large.pb.gz"]),
            summary("large.pb.gz"),
            summary("tenth.pb.gz"),
        ],
    );
    row("`go tool pprof -top`, 300,000 stacks", go, None);
    row("`summary`", ours, Some(go));
    row("`summary`, a tenth of them", tenth, Some(ours));
    // Go takes minutes, so it gets one turn.
    let [go] = fastest(1, [with(go_pprof(), &["-top", "deep.pb.gz"])]);
    let [ours] = fastest(ROUNDS, [summary("deep.pb.gz")]);
    row("`go tool pprof -top`, 300,000 deep and varied stacks", go, None);
    row("`summary`", ours, Some(go));
    let [peer, ours, tenth] = fastest(
        ROUNDS,
        [
            with(inferno(), &["--nthreads", "1", "large.txt"]),
            summary("large.txt"),
            summary("tenth.txt"),
        ],
    );
    row("`inferno-collapse-perf`, one thread, 200 MB", peer, None);
    row("`summary`", ours, Some(peer));
    row("`summary`, a tenth of it", tenth, Some(ours));

    println!();
    crate::table(&["HTML report", "written in", "size"]);
    sandbox.run("record both @markdown").succeeded();
    for (what, capture) in
        [("markdown, both back ends", "latest"), ("300,000 stacks", "large.pb.gz")]
    {
        let [usage] = fastest(ROUNDS, [sandbox.command(&format!("report {capture} -o page.html"))]);
        println!(
            "| {what} | {:.2} s | {:.2} MB |",
            usage.wall_s,
            sandbox.path("page.html").metadata().unwrap().len() as f64 / 1e6
        );
    }
    sandbox.write("expected.json", r#"{"summaries": [], "diff": null, "backends": null}"#);
    let browser = repository().join("orchestrator/tests/browser/page.js");
    println!(
        "\nThe last page in Chromium:\n{}",
        Outcome::of(&mut with(
            Command::new("node"),
            &[browser.to_str().unwrap(), "page.html", "expected.json"]
        ))
        .succeeded()
    );
}

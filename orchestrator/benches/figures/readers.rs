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

//! How often `ab` raises a false alarm, and how often it finds a planted change.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;

use crate::repository::Repository;

/// The markdown workload, and `EXTRA` thousandths more of the same. They come last: other work
/// before it changes the heap's layout, which can save more in page faults than it costs.
pub const MARKDOWN: &str = "
    mod document;
    use pulldown_cmark::{Options, Parser, html};
    use std::hint::black_box;
    const EXTRA: usize = 0;
    const UNUSED: usize = 0;
    twinprof_shim::workload!(|| {
        let text = twinprof_shim::setup(|| {
            black_box(UNUSED);
            document::generate(400)
        });
        let render = |text: &str| {
            let mut page = String::new();
            html::push_html(&mut page, Parser::new_ext(text, Options::all()));
            black_box(page)
        };
        let page = (0..64).map(|_| render(&text)).last().unwrap();
        let mut left = 64 * text.len() * black_box(EXTRA) / 1000;
        while left > 0 {
            render(&text[..text.floor_char_boundary(left)]);
            left = left.saturating_sub(text.len());
        }
        page
    });";

/// Chases pointers through a table, so that its time is the cache's.
const CACHE_BOUND: &str = "
    use std::hint::black_box;
    const STEPS: u32 = 30_000_000;
    const BITS: u32 = 17;
    twinprof_shim::workload!(|| {
        let size = 1_u32 << black_box(BITS);
        let next = |n: u32| n.wrapping_mul(1_664_525).wrapping_add(1_013_904_223) % size;
        let table: Vec<u32> = twinprof_shim::setup(|| (0..size).map(next).collect());
        black_box((0..black_box(STEPS)).fold(0, |at, _| table[at as usize]));
    });";

pub fn committed(main: &str) -> Repository {
    let repository = Repository::new(".");
    let dependencies = "[dependencies]\ntwinprof-shim = SHIM\npulldown-cmark = { version = \"0.13\", default-features = false, features = [\"html\"] }\n";
    repository.sandbox.package("repo", "planted", dependencies);
    repository
        .write("src/document.rs", include_str!("../../../workloads/markdown/src/document.rs"));
    repository.write("src/main.rs", main);
    repository.commit();
    repository
}

pub fn totals(
    repository: &Repository,
    edit: [&str; 2],
    flags: &str,
    comparison: [&str; 2],
    times: usize,
) -> Vec<Value> {
    repository.git(&["checkout", "src"]);
    repository.edit("src/main.rs", edit[0], edit[1]);
    let ab = |_| {
        repository.run(&format!("ab --backend {} {flags} --format json", comparison[0])).report()
    };
    (0..times)
        .map(ab)
        .map(|trial| trial.comparison(comparison[0], comparison[1]).0["total"].take())
        .collect()
}

pub fn row(what: &str, totals: &[Value]) {
    let count = |verdict: &str| totals.iter().filter(|total| total["verdict"] == verdict).count();
    let mean = |figure: &dyn Fn(&Value) -> f64| {
        100.0 * totals.iter().map(figure).sum::<f64>() / totals.len() as f64
    };
    let change =
        mean(&|total| total["after"].as_f64().unwrap() / total["before"].as_f64().unwrap() - 1.0);
    let end = |total: &Value, end: usize| total["interval"][end].as_f64().unwrap_or(0.0);
    let margin = mean(&|total| (end(total, 1) - end(total, 0)) / 2.0);
    println!(
        "| {what} | {} | {} | {} | {change:+.2}% | ±{margin:.2} |",
        totals.len(),
        count("worse"),
        count("better")
    );
}

pub fn measure() {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        // `ab` takes the last core, and the scheduler leaves this on another.
        scope.spawn(|| {
            while !done.load(Relaxed) {
                (0..1000).for_each(|n| _ = std::hint::black_box(n))
            }
        });
        let measured = std::panic::catch_unwind(measure_beside_a_busy_core);
        done.store(true, Relaxed);
        measured.unwrap();
    });
}

fn measure_beside_a_busy_core() {
    const TIME: [&str; 2] = ["native", "cpu"];
    crate::table(&["change", "runs", "worse", "better", "mean change", "mean 99% margin"]);
    let markdown = committed(MARKDOWN);
    let planted = |extra: usize, flags: &str, comparison, times| {
        totals(
            &markdown,
            ["EXTRA: usize = 0", &format!("EXTRA: usize = {extra}")],
            flags,
            comparison,
            times,
        )
    };
    row(
        "markdown, equal work, 10 s",
        &totals(&markdown, ["UNUSED: usize = 0", "UNUSED: usize = 1"], "--seconds 10", TIME, 20),
    );
    for (extra, name) in [(20, "2%"), (10, "1%")] {
        row(
            &format!("markdown, {name} more: wasm instructions"),
            &planted(extra, "--seconds 0.1", ["wasm", "instructions"], 1),
        );
        row(&format!("markdown, {name} more, 20 s"), &planted(extra, "--seconds 20", TIME, 10));
    }
    row(
        "markdown, 2% more, 20 s, `--sequential`",
        &planted(20, "--seconds 20 --sequential", TIME, 4),
    );
    row(
        "markdown, 0.1% more: wasm instructions",
        &planted(1, "--seconds 0.1", ["wasm", "instructions"], 2),
    );

    let cache_bound = committed(CACHE_BOUND);
    for (what, edit) in [
        ("10% more steps in 512 kB", ["30_000_000", "33_000_000"]),
        ("512 kB grown to 2 MB", ["u32 = 17", "u32 = 19"]),
    ] {
        for flag in ["", "--sequential"] {
            let way = if flag.is_empty() { String::new() } else { format!(", `{flag}`") };
            row(
                &format!("cache-bound, {what}, 10 s{way}"),
                &totals(&cache_bound, edit, &format!("--seconds 10 {flag}"), TIME, 2),
            );
        }
    }
}

//! How much each way of measuring slows the workload.
//!
//! The ways take turns, and each is judged by its fastest runs: a shared machine only ever adds time.

use crate::peers::{Compiled, Peer};
use crate::support::Sandbox;

const ROUNDS: usize = 8;
const RUNS: usize = 2;
const FASTEST: usize = 3;

type Way<'a> = Box<dyn Fn() -> Vec<f64> + 'a>;

pub fn measure() {
    let sandbox = Sandbox::new();
    let record = |flags: String| sandbox.json(&format!("record {flags} --runs {RUNS} --hz 1000"));
    let sampled = |flags: String| -> Way {
        let times = move || {
            let summary = record(flags.clone());
            summary.list("runs").iter().map(|run| run["cpu_ns"].as_f64().unwrap()).collect()
        };
        Box::new(times)
    };
    let wasm =
        |workload, sampler| sampled(format!("wasm {workload} --no-exact --sampler {sampler}"));

    crate::table(&["workload", "way", "CPU time", "slowdown"]);
    for (workload, file) in [
        ("@markdown", "markdown-workload"),
        ("@json", "json-workload"),
        ("%interpreter", "interpreter"),
    ] {
        let counted = move || {
            // One time a capture. With fewer times than its peer, its fastest would be less fast.
            let summaries = (0..RUNS).map(|_| record(format!("wasm {workload} --sampler none")));
            summaries.map(|it| it.0["counted_run"]["cpu_ns"].as_f64().unwrap()).collect::<Vec<_>>()
        };
        counted();
        let bytes = std::fs::read(crate::latest_artifact(&format!("{file}.wasm"))).unwrap();
        let peer = |peer| -> Way {
            let compiled = Compiled::new(peer, &bytes);
            Box::new(move || (0..RUNS).map(|_| compiled.run()).collect())
        };

        // Each has the position of the plain run that it is compared with.
        let mut ways: Vec<(&str, usize, Way)> = vec![
            ("wasm, plain", 0, wasm(workload, "none")),
            ("exact counters", 0, Box::new(counted)),
            ("wasmtime alone, plain", 2, peer(Peer::Plain)),
            ("wasmtime's fuel counter", 2, peer(Peer::FuelCounter)),
        ];
        if workload == "@markdown" {
            ways.extend([
                #[cfg(feature = "bench-peers")]
                ("wasmtime's GuestProfiler", 2, peer(Peer::GuestProfiler)),
                ("wasm, plain again (the noise)", 0, wasm(workload, "none")),
                ("an empty signal handler", 2, peer(Peer::EmptyHandler)),
                ("timer", 0, wasm(workload, "timer")),
                ("epoch", 0, wasm(workload, "epoch")),
                ("fuel", 0, wasm(workload, "fuel")),
            ]);
        }

        let mut times = vec![Vec::new(); ways.len()];
        for _ in 0..ROUNDS {
            times.iter_mut().zip(&ways).for_each(|(times, (_, _, way))| times.extend(way()));
        }
        let best = Vec::from_iter(times.into_iter().map(|mut times| {
            times.sort_by(f64::total_cmp);
            times[..FASTEST].iter().sum::<f64>() / FASTEST as f64
        }));
        for ((name, plain, _), time) in ways.iter().zip(&best) {
            println!(
                "| {} | {name} | {:.0} ms | {:.2}× |",
                &workload[1..],
                time / 1e6,
                time / best[*plain]
            );
        }
    }
}

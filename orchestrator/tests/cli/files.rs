//! The files that twinprof writes, as other tools read them.

use std::fs;

use serde_json::Value;

use crate::support::{Outcome, Sandbox};

fn go_pprof(sandbox: &Sandbox, arguments: &[&str]) -> String {
    Outcome::of(crate::support::go_pprof().args(arguments).current_dir(sandbox.path("")))
        .succeeded()
}

#[test]
#[ignore = "needs perf, the wasm32 target and Go's pprof"]
fn gos_pprof_agrees_on_totals_and_on_each_function() {
    let sandbox = Sandbox::new();
    for (backend, metrics) in
        [("native", &["cpu", "samples"][..]), ("wasm", &["cpu", "instructions"])]
    {
        sandbox.run(&format!("record {backend} x.pb.gz @json --runs 2")).succeeded();
        for metric in metrics {
            let index = format!("-sample_index={metric}");
            let unit = if *metric == "cpu" { "-unit=ns" } else { "-unit=count" };
            let top = go_pprof(
                &sandbox,
                &["-top", "-nodefraction=0", "-nodecount=0", unit, &index, "x.pb.gz"],
            );
            let ours = sandbox.json(&format!("summary x.pb.gz --raw --metric {metric}"));
            let number =
                |word: &str| word.trim_end_matches(char::is_alphabetic).parse::<i64>().unwrap();

            let total = top.split(" total").next().unwrap().rsplit(' ').next().unwrap();
            assert_eq!(number(total), ours.0["total"], "{top}");
            let rows: Vec<&str> =
                top.lines().skip_while(|line| !line.contains("flat%")).skip(1).collect();
            assert!(rows.len() > 5, "{top}");
            assert_eq!(rows.len(), ours.list("functions").len());
            for row in rows {
                let words: Vec<&str> = row.split_whitespace().collect();
                let name =
                    words[5..].join(" ").replace(" (inline)", "").replace(" (partial-inline)", "");
                let theirs = [words[0], words[3]].map(number);
                assert_eq!(
                    theirs,
                    ["self", "cumulative"].map(|column| ours.value(&name, column)),
                    "{row}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs perf"]
fn perfs_own_files_hold_every_run() {
    let sandbox = Sandbox::new();
    let summary =
        sandbox.json("record native %plain --runs 2 --perf-data p.data --perf-text p.txt");
    assert!(fs::read(sandbox.path("p.data")).unwrap().starts_with(b"PERFILE2"));

    let text = fs::read_to_string(sandbox.path("p.txt")).unwrap();
    let by_perf =
        text.lines().filter(|line| line.trim_start().starts_with("plain ")).count() as i64;
    assert!(by_perf > 20, "{text}");
    // perf also has the moments before the launcher's clock starts and after it stops.
    assert!(
        (by_perf - summary.0["samples"].as_i64().unwrap()).abs() <= 4,
        "{by_perf} in {}",
        summary.0
    );
}

#[test]
fn the_firefox_file_holds_every_sample_under_its_function() {
    let sandbox = Sandbox::new();
    sandbox.write("m.wat", include_str!("modules/two_loops.wat"));
    let summary = sandbox.json("record wasm --module m.wat --runs 2 --firefox out/f.json");
    let file: Value =
        serde_json::from_slice(&fs::read(sandbox.path("out/f.json")).unwrap()).unwrap();

    let (mut all, mut in_long) = (0, 0);
    for thread in file["threads"].as_array().unwrap() {
        let follow = |table: &str, column: &str, row: &Value| {
            thread[table][column][row.as_u64().unwrap() as usize].clone()
        };
        for (row, stack) in thread["samples"]["stack"].as_array().unwrap().iter().enumerate() {
            let weight = thread["samples"]["weight"][row].as_i64().unwrap();
            let function = follow("frameTable", "func", &follow("stackTable", "frame", stack));
            let name = &thread["stringArray"]
                [follow("funcTable", "name", &function).as_u64().unwrap() as usize];
            all += weight * i64::from(name != "[lost]");
            in_long += weight * i64::from(name == "long");
        }
    }
    assert_eq!(all, summary.0["samples"]);
    assert_eq!(in_long, sandbox.json("summary latest --metric samples").value("long", "self"));
    assert!(in_long > 0);
}

#[test]
fn a_capture_in_format_1_opens_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("v1.pb.gz", include_bytes!("captures/format-1-before.pb.gz"));
    let summary = sandbox.json("summary v1.pb.gz");
    assert_eq!((&summary.0["backend"], summary.list("runs").len()), (&"wasm".into(), 5));
    // As Go's pprof reads them from this file.
    assert_eq!(
        ["samples", "cpu", "instructions"].map(|metric| summary.total_of(metric)),
        [6456, 1_292_512_797, 10_737_742_902]
    );
}

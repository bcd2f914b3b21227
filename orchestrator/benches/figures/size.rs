//! `size` beside twiggy, what `tune` finds, and the causes that `backends` names.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use crate::support::{Outcome, Sandbox};
use crate::usage::fastest;

pub fn measure() {
    let sandbox = Sandbox::new();
    sandbox.run("size --backend wasm @markdown").succeeded();
    let module = crate::latest_artifact("markdown-workload.wasm");
    let ours = || {
        let mut command = sandbox.command("size --no-inline --format json");
        command.arg(&module);
        command
    };
    let theirs = || {
        let mut command = Command::new("twiggy");
        command.args(["top", "--format", "json"]).arg(&module);
        command
    };
    if Command::new("twiggy").arg("--version").output().is_err() {
        return println!("This needs twiggy: cargo install twiggy");
    }

    // The two demangle differently, and we add up a function's copies. So each of twiggy's items is
    // given to the function that its name ends in.
    let last_word = |name: &str| {
        let mut parts = name.rsplit("::").filter(|it| !it.starts_with(['{', '<']));
        let is_hash = |it: &&str| it.len() == 17 && it.starts_with('h');
        let word = parts.find(|it| !is_hash(it)).unwrap_or(name);
        word.split('<').next().unwrap().to_owned()
    };
    let by_word = |rows: &[Value], key: &str| {
        let mut sums = BTreeMap::<String, u64>::new();
        for row in rows {
            *sums.entry(last_word(row["name"].as_str().unwrap())).or_default() +=
                row[key].as_u64().unwrap();
        }
        sums
    };
    let items: Vec<Value> = serde_json::from_str(&Outcome::of(&mut theirs()).succeeded()).unwrap();
    let twiggys = by_word(&items, "shallow_size");
    let own = by_word(Outcome::of(&mut ours()).report().list("functions"), "bytes");
    let equal = Vec::from_iter(own.iter().filter(|(name, it)| twiggys.get(*name) == Some(it)));
    println!(
        "{} of {} names have the same bytes in both, which is {} of the code.\n",
        equal.len(),
        own.len(),
        crate::percent(
            equal.iter().map(|it| it.1).sum::<u64>() as f64 / own.values().sum::<u64>() as f64
        )
    );
    crate::table(&["markdown's module", "wall", "to twiggy"]);
    let usages = fastest(5, [theirs(), ours()]);
    for (name, usage) in ["`twiggy top`", "`size`"].into_iter().zip(usages) {
        println!("| {name} | {:.3} s | {:.1}× |", usage.wall_s, usage.wall_s / usages[0].wall_s);
    }
}

pub fn measure_tune() {
    let repository = crate::paired::committed(crate::paired::MARKDOWN);
    crate::table(&["markdown, in V8", "choice", "brotli", "time", "99% interval", "took"]);
    for (name, flags) in [("`tune`", ""), ("`tune --apply`", "--apply"), ("`tune` again", "")] {
        let found = repository.run(&format!("tune {flags} --format json")).report();
        let change = |ratio: f64| format!("{:+.1}%", 100.0 * (ratio - 1.0));
        let figures = if found.at("choice").is_null() {
            "none | | |".to_owned()
        } else {
            let [time, low, high] = ["time_ratio", "interval/0", "interval/1"]
                .map(|key| change(found.number(&format!("choice/{key}"))));
            let size = change(found.number("choice/brotli") / found.number("base/brotli"));
            format!("{} | {size} | {time} | {low} … {high}", found.at("choice/settings"))
        };
        println!("| {name} | {figures} | {:.0} s |", found.number("seconds"));
    }
}

pub fn measure_causes() {
    let sandbox = Sandbox::new();
    sandbox.run("record all %causes --target wasm32-wasip1 --no-exact --runs 15").succeeded();
    let compared = sandbox.json("backends latest --top 0");
    crate::table(&["planted", "wasmtime", "V8", "its twin in wasmtime", "its twin in V8"]);
    for name in ["simd", "wide", "float", "copies", "allocator", "indirect", "crossings"] {
        let cells = ["", "no_"].map(|twin| {
            let row = compared.slowest_within(&format!("specimens::causes::{twin}{name}"));
            ["wasm", "v8"].map(|backend| {
                let found = &row["against_baseline"][backend];
                let ratio = found["ratio"].as_f64().unwrap_or(f64::NAN);
                format!("{ratio:.1}× {}", found["cause"].as_str().unwrap_or_default())
            })
        });
        println!("| {name} | {} |", cells.concat().join(" | "));
    }
}

//! How often a diff claims a change that is not there, and how often it finds one that is.

use crate::support::{Sandbox, repository};

/// Every two of them are compared, which makes 105 diffs.
const CAPTURES: usize = 15;
const PLANTED_CAPTURES: usize = 5;

pub fn measure() {
    let sandbox = Sandbox::new();
    crate::table(&[
        "diffs of CPU time",
        "back end",
        "diffs",
        "claim a change",
        "find the function",
    ]);
    for (backend, flags) in [("native", ""), ("wasm", "--no-exact")] {
        let record = |workload: &str, number: usize| {
            let name = format!("{}-{number}", &workload[1..]);
            // A specimen and its slower twin need one name, or no diff of them has a verdict.
            let manifest = repository().join("Cargo.toml");
            let table = format!("package = 'specimens'\nexample = '{}'", &workload[1..]);
            sandbox.write(
                "twinprof.toml",
                format!("[workloads.parts]\nmanifest-path = {manifest:?}\n{table}"),
            );
            let choice = if workload.starts_with('%') { "-w parts" } else { workload };
            sandbox.run(&format!("record {backend} {name} {choice} {flags}")).succeeded();
            name
        };
        let compare = |before: &String, after: &String| {
            sandbox
                .json(&format!("diff {before} {after} --backend {backend}"))
                .comparison(backend, "cpu")
        };

        for workload in ["@markdown", "%ten_parts", "%two_parts"] {
            let is_planted = workload.starts_with('%');
            let (mut same, mut slower) = (Vec::new(), Vec::new());
            for number in 0..CAPTURES {
                same.push(record(workload, number));
                if is_planted && number % (CAPTURES / PLANTED_CAPTURES) == 0 {
                    slower.push(record(&format!("{workload}_slower"), number));
                }
            }

            let pairs =
                (0..CAPTURES).flat_map(|after| (0..after).map(move |before| (before, after)));
            let claims = pairs.clone().filter(|&(before, after)| {
                let comparison = compare(&same[before], &same[after]);
                let is_claim = |part: &str| {
                    ["better", "worse"].iter().any(|v| comparison.0[part]["verdict"] == *v)
                };
                !comparison.changes().is_empty() || is_claim("total") || is_claim("outside")
            });
            println!(
                "| {}, one build | {backend} | {} | {} | |",
                &workload[1..],
                pairs.count(),
                claims.count()
            );

            if is_planted {
                let pairs =
                    same.iter().flat_map(|before| slower.iter().map(move |after| (before, after)));
                let found = pairs.clone().filter(|(before, after)| {
                    compare(before, after)
                        .changes()
                        .contains(&("specimens::parts::target", "worse"))
                });
                let (workload, diffs) = (&workload[1..], pairs.count());
                println!(
                    "| {workload}, a tenth made 2× slower | {backend} | {diffs} | | {} |",
                    found.count()
                );
            }
        }
    }
}

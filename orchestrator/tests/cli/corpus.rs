//! Public profiles with independently computed figures. They are not part of this project: the
//! test runs where `../shared/corpus` or `TWINPROF_CORPUS` has them.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Outcome, Sandbox, repository};

#[test]
fn every_file_gives_its_expected_figures_before_and_after_each_conversion() {
    let corpus = std::env::var_os("TWINPROF_CORPUS")
        .map_or(repository().join("../shared/corpus"), PathBuf::from);
    let Ok(expected) = std::fs::read(corpus.join("expected.json")) else {
        return eprintln!("skipped: there is no corpus at {}", corpus.display());
    };
    let expected: serde_json::Map<String, Value> = serde_json::from_slice(&expected).unwrap();
    assert!(!expected.is_empty());
    let sandbox = Sandbox::new();
    for (name, expected) in expected {
        let metric = ["--metric", expected["metric"].as_str().unwrap()];
        let summary = |path| {
            Outcome::of(sandbox.command("summary --raw --format json").arg(path).args(metric))
                .report()
        };
        let check = |summary: &crate::support::Report| {
            let is_close = |a: &Value, b: &Value| {
                a == b
                    || (b.is_f64() || a.is_f64())
                        && (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 1e-6
            };
            assert!(
                is_close(&summary.0["total"], &expected["total"]),
                "{name}: {}",
                summary.0["total"]
            );
            for pair in expected["top_self"].as_array().unwrap() {
                let row = summary.named("functions", pair[0].as_str().unwrap());
                assert!(
                    row.is_some_and(|row| is_close(&row["self"], &pair[1])),
                    "{name}: {pair} is {row:?}"
                );
            }
        };
        let found = summary(corpus.join(&name));
        check(&found);
        assert_eq!(
            [&found.0["unit"], &found.0["samples"]],
            [&expected["unit"], &expected["samples"]],
            "{name}"
        );
        if let Some(microseconds) = expected["thread_cpu_delta_total"].as_i64() {
            let by_default =
                Outcome::of(sandbox.command("summary --format json").arg(corpus.join(&name)))
                    .report();
            assert_eq!(
                (&by_default.0["metric"], &by_default.0["total"]),
                (&"cpu".into(), &(microseconds * 1000).into())
            );
        }
        for converted in ["out.pb.gz", "out.json"] {
            Outcome::of(
                sandbox
                    .command(&format!("convert -o {converted}"))
                    .arg(corpus.join(&name))
                    .args(metric),
            )
            .succeeded();
            check(&summary(sandbox.path(converted)));
        }
    }
}

//! Public profiles with independently computed figures. They are not part of this project: they are
//! read from `TWINPROF_CORPUS`, or else from `../shared/corpus`.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Outcome, Sandbox, repository};

#[test]
#[ignore = "needs the corpus"]
fn every_file_gives_its_expected_figures_before_and_after_each_conversion() {
    let corpus = std::env::var_os("TWINPROF_CORPUS")
        .map_or(repository().join("../shared/corpus"), PathBuf::from);
    let expected = std::fs::read(corpus.join("expected.json"))
        .unwrap_or_else(|error| panic!("no corpus at {}: {error}", corpus.display()));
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
                is_close(summary.at("total"), &expected["total"]),
                "{name}: {}",
                summary.0["total"]
            );
            let top = expected["top_self"].as_array().unwrap();
            assert!(!top.is_empty(), "{name}");
            for pair in top {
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
            [found.at("unit"), found.at("samples")],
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

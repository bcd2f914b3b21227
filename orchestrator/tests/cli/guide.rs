//! The guide's commands, run as a reader would.

use serde_json::Value;

use crate::repository::Repository;

/// The values at a path in jq's spelling, such as `.a[].b`.
fn at<'a>(json: &'a Value, path: &str) -> Vec<&'a Value> {
    path.split('.').skip(1).fold(vec![json], |found, part| {
        let key = part.trim_end_matches("[]");
        let found =
            found.into_iter().map(|it| if key.is_empty() { it } else { it.get(key).expect(path) });
        if key == part {
            found.collect()
        } else {
            found.flat_map(|it| it.as_array().expect(path)).collect()
        }
    })
}

#[test]
#[ignore = "needs the wasm32 target"]
fn its_commands_lead_from_a_bare_library_to_a_locked_in_win_and_its_keys_exist() {
    let repository = Repository::new(".");
    repository.sandbox.package("repo", "mylib", "");
    repository.set_work(20_000_000, 7);
    let guide = repository.run("guide --format json").report();
    let mut keys_read = 0;
    for step in guide.list("steps") {
        for command in at(step, ".commands[]").into_iter().map(|it| it.as_str().unwrap()) {
            let line = command.strip_prefix("twinprof ").unwrap().replace("FUNCTION", "work");
            let keys = guide.list("json_keys").iter();
            let keys = Vec::from_iter(
                keys.filter(|key| line.starts_with(key["command"].as_str().unwrap())),
            );
            // Only its length is changed, for the test's sake.
            let seconds = if line.starts_with("ab") { "--seconds 3" } else { "" };
            let format = if keys.is_empty() { "" } else { "--format json" };
            let printed = repository.run(&format!("{line} {seconds} {format}")).succeeded();
            for key in keys {
                let json = serde_json::from_str(&printed).unwrap();
                assert!(!at(&json, key["path"].as_str().unwrap()).is_empty(), "{key}");
                keys_read += 1;
            }
        }
        match step["title"].as_str().unwrap() {
            "Fix the workload" => repository.write(
                "twinprof/workload/src/main.rs",
                "twinprof_shim::workload!(|| mylib::work().to_le_bytes());\n",
            ),
            "Record" => repository.commit(),
            "Change one thing" => repository.set_work(5_000_000, 7),
            _ => {}
        }
    }
    assert_eq!(keys_read, guide.list("json_keys").len());
    assert_eq!(
        repository.run("ledger IDEA --format json").report().at("entries/0/verdict"),
        "better"
    );
    repository.set_work(20_000_000, 7);
    repository.run("budget check").failed(1, &[]);
}

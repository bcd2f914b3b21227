//! `resources` on planted leaks. Each leaks fifty times a second, so a busy machine cannot hide it.

use std::process::Command;

use crate::support::Sandbox;

#[test]
fn each_planted_leak_grows_a_cache_is_a_plateau_and_a_steady_program_is_flat() {
    let sandbox = Sandbox::new();
    for (leaks, seconds, expected) in [
        ("memory", "3", ["grows", "flat", "flat"]),
        ("descriptors", "3", ["flat", "flat", "grows"]),
        ("threads", "3", ["grows", "grows", "flat"]),
        ("nothing", "3", ["flat", "flat", "flat"]),
        ("cache", "4 --settle 0", ["plateau", "flat", "flat"]),
    ] {
        let settle = if leaks == "cache" { "" } else { "--settle 1" };
        let found = sandbox
            .json(&format!("resources %lives_on --env LEAKS={leaks} --seconds {seconds} {settle}"));
        let trends =
            ["pss_bytes", "threads", "descriptors"].map(|it| found.at(&format!("trends/{it}")));
        assert_eq!(trends, expected, "{leaks}: {}", found.0);
        assert!(found.at("ended") == false && found.at("children").as_object().unwrap().is_empty());
        assert_eq!(found.list("series/threads").len(), found.list("seconds").len());
    }
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn a_modules_linear_memory_is_followed_and_points_to_alloc() {
    let sandbox = Sandbox::new();
    let flags = "--backend wasm --target wasm32-wasip1 --env LEAKS=memory --seconds 3 --settle 1";
    let text = sandbox.run(&format!("resources %lives_on {flags} -o plots.html")).succeeded();
    let row = text.lines().find(|line| line.starts_with("  linear memory")).expect(&text);
    assert!(row.contains("grows") && text.contains("record wasm --alloc"), "{text}");
    let page = std::fs::read_to_string(sandbox.path("plots.html")).unwrap();
    assert_eq!(page.matches("<polyline").count(), 6);
}

#[test]
fn a_command_that_ends_early_keeps_what_was_seen_with_its_children_apart() {
    let sandbox = Sandbox::new();
    sandbox.write("<b>.sh", "sleep 2 & sleep 2 & wait; echo gave up >&2; exit 4");
    let found = sandbox.json("resources --seconds 60 -o plots.html -- sh <b>.sh");
    assert!(
        found.at("ended") == true
            && found.caveat("ended_badly").unwrap().contains("code 4: gave up")
    );
    assert_eq!(
        [found.number("typical/threads"), found.number("children/typical/processes")],
        [1.0, 2.0]
    );
    assert!(!std::fs::read_to_string(sandbox.path("plots.html")).unwrap().contains("<b>.sh"));
    sandbox.run("resources -- no-such-program").failed(2, &["no program no-such-program"]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_running_process_is_read_and_left_running() {
    let sandbox = Sandbox::new();
    let mut sleeper = Command::new("sleep").arg("60").spawn().unwrap();
    let found = sandbox.json(&format!("resources --pid {} --settle 0.5 --seconds 1", sleeper.id()));
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", sleeper.id())).unwrap().count();
    assert_eq!(found.at("series/descriptors/0"), descriptors);
    assert!(found.number("typical/cpu_percent") < 1.0 && found.number("seconds/0") >= 0.5);
    assert!(sleeper.try_wait().unwrap().is_none());
    sleeper.kill().unwrap();
    sleeper.wait().unwrap();
    sandbox.run("resources --pid 2147483647").failed(2, &["no process 2147483647"]);
}

//! Packages that were built elsewhere, in the glue of each of wasm-bindgen's targets, and what ships.

use std::os::unix::fs::symlink;

use crate::repository::Repository;
use crate::support::{Outcome, Sandbox};

/// Each is a target, with files that have the form of its glue.
const TARGETS: [(&str, &[(&str, &str)]); 4] = [
    ("web", &[("p.js", "let wasm; export function sum(n) { return wasm.sum(n); }
        export default async function init({ module_or_path }) {
          wasm = (await WebAssembly.instantiate(module_or_path, { './p_bg.js': { step: () => 2 } })).instance.exports; }")]),
    ("bundler", &[
        ("p.js", "import * as wasm from './p_bg.wasm';\nexport * from './p_bg.js';"),
        ("p_bg.js", "let wasm; export function __wbg_set_wasm(exports) { wasm = exports; }
            export function sum(n) { return wasm.sum(n); } export function step() { return 2; }"),
    ]),
    ("older bundler", &[("p.js", "import * as wasm from './p_bg.wasm';
        export function sum(n) { return wasm.sum(n); } export function step() { return 2; }")]),
    ("nodejs", &[("p.js", "module.exports.sum = (n) => wasm.sum(n);
        const bytes = require('fs').readFileSync(require('path').join(__dirname, 'p_bg.wasm'));
        const wasm = new WebAssembly.Instance(new WebAssembly.Module(bytes), { './p_bg.js': { step: () => 2 } }).exports;")]),
];

fn module(more_work: u32) -> Vec<u8> {
    let wat = format!(
        r#"(module (import "./p_bg.js" "step" (func $step (result i32))) (memory (export "memory") 1)
          (func (export "sum") (param $n i32) (result i32) (local $left i32)
            (local.set $left (i32.const {more_work}))
            (loop (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
            (i32.mul (local.get $n) (call $step))))"#
    );
    wat::parse_str(wat).unwrap()
}

fn with_package(sandbox: &Sandbox, folder: &str, files: &[(&str, &str)], more_work: u32) {
    files.iter().for_each(|(name, code)| sandbox.write(&format!("{folder}/{name}"), code));
    sandbox.write(&format!("{folder}/p_bg.wasm"), module(more_work));
    let script = "export default (pkg) => 'x'.repeat(pkg.sum(3) + pkg.memory.buffer.byteLength);";
    sandbox.write("work.mjs", script);
}

#[test]
#[ignore = "needs Node 26"]
fn each_targets_package_runs_with_its_memory_and_has_its_own_files_size() {
    for (target, files) in TARGETS {
        let sandbox = Sandbox::new();
        with_package(&sandbox, "pkg", files, 1);
        let summary = sandbox.json("record v8 --pkg pkg --script work.mjs --runs 1 --sampler none");
        assert_eq!(summary.at("runs/0/output/bytes"), 65_542, "{target}");
        assert!(summary.number("first_call/glue_ns") > 0.0 && summary.total_of("crossings") == 2);
        let on_disk = module(1).len() + files.iter().map(|(_, code)| code.len()).sum::<usize>();
        assert_eq!(sandbox.json("size pkg").at("download/bytes"), on_disk, "{target}");
    }
}

#[test]
#[ignore = "needs Node 26"]
fn two_packages_get_a_verdict_on_their_first_call_and_one_a_ceiling_on_its_download() {
    let sandbox = Sandbox::new();
    with_package(&sandbox, "old", TARGETS[1].1, 1);
    with_package(&sandbox, "new", TARGETS[0].1, 100_000_000);
    let ab = sandbox
        .run("ab --pkg old --pkg new --script work.mjs --cold --seconds 0.1 --fail-on-worse");
    assert!(ab.code == Some(1) && ab.stdout.contains("old → new"), "{}{}", ab.stdout, ab.stderr);
    let cold = sandbox.json("record v8 --pkg new --script work.mjs --cold --runs 2 --no-exact");
    assert!(
        ["glue", "compile", "instantiate"].iter().all(|phase| cold.phase_share(phase) > 0.0),
        "{}",
        cold.0
    );

    sandbox.run("budget set --pkg old --script work.mjs").succeeded();
    let numbers: String = (0..500).map(|n| format!("{} ", n * n)).collect();
    sandbox.write("old/p_bg.js", format!("{}\n// {numbers}", TARGETS[1].1[1].1));
    let check = sandbox.run("budget check");
    assert!(
        check.code == Some(1)
            && check.stdout.contains("grew in download")
            && check.stdout.contains("[glue]"),
        "{}",
        check.stdout
    );

    sandbox.write("old/p.js", "window.p = 1;");
    sandbox.run("size old").failed(2, &["not glue that twinprof knows", "bundler target"]);
    sandbox.write("empty/README", "");
    sandbox.run("size empty").failed(2, &["is no package", "NAME_bg.wasm"]);
}

#[test]
#[ignore = "needs Node 26, wasm-opt and the wasm32 target"]
fn wasm_packs_settings_say_what_ships_and_names_survive_them() {
    let project = Repository::new(".");
    let manifest = "[lib]\ncrate-type = ['cdylib']\n[dependencies]\nwasm-bindgen = '0.2'\n[workspace]\n\
        [package.metadata.wasm-pack.profile.release]\nwasm-opt = ['-O1']\n";
    project.sandbox.package("repo", "pack", manifest);
    // With our own versions, the tool that the other tests have built will do.
    project.write("Cargo.lock", include_str!("../../../Cargo.lock"));
    project.write("src/lib.rs", include_str!("../package/src/lib.rs"));
    project.write("a.mjs", "export default (pkg) => pkg.three_to_one(1, 10);");
    let command = |line: &str| {
        let mut command = project.sandbox.command(line);
        command.current_dir(project.path(""));
        command
    };
    let size =
        |flags: &str| Outcome::of(&mut command(&format!("size --format json {flags}"))).report();

    let shipped = size("--script a.mjs");
    assert_eq!(shipped.at("ships"), "as wasm-pack builds it: wasm-opt -O1");
    assert!(shipped.number("bytes") < size("--wasm-opt=").number("bytes"));
    let ran = |name| shipped.named("functions", name).expect(name)["ran"].as_bool();
    assert_eq!([ran("pack::three_to_one"), ran("pack::refuse")], [Some(true), Some(false)]);
    let unknown = shipped
        .named("crates", "[unknown crate]")
        .map_or(0.0, |row| row["bytes"].as_f64().unwrap());
    assert!(unknown < shipped.number("bytes") / 10.0, "{}", shipped.at("crates"));

    // This PATH has every program but wasm-opt.
    project.sandbox.write("bin/.keep", "");
    for program in std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten()
    {
        let _ = symlink(program.path(), project.sandbox.path("bin").join(program.file_name()));
    }
    std::fs::remove_file(project.sandbox.path("bin/wasm-opt")).unwrap();
    Outcome::of(command("size").env("PATH", project.sandbox.path("bin")))
        .failed(3, &["Install binaryen"]);
}

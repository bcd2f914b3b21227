//! `size` on a library with planted code, data and copies.

use std::io::Write;

use serde_json::Value;

use crate::repository::{Repository, files_outside_target};
use crate::support::{Outcome, Report};

const LIBRARY: &str = r#"use std::hint::black_box;
    pub static TABLE: [u8; 20_000] = [7; 20_000];
    macro_rules! ten { ($it:expr) => { $it; $it; $it; $it; $it; $it; $it; $it; $it; $it; } }
    #[inline(never)]
    pub fn work() -> u64 {
        inlined();
        if black_box(false) { unused(); }
        black_box((generic(1_u8), generic(2_u32), generic(3.0_f64), &TABLE));
        7
    }
    #[inline(always)]
    fn inlined() { ten!({ ten!(black_box(1_u64)); }); }
    #[inline(never)]
    fn unused() { black_box(format!("{}", black_box(1.5_f64))); }
    #[inline(never)]
    fn generic<T>(it: T) -> T { black_box(it) }"#;

fn planted() -> Repository {
    let repository = Repository::with_library(".");
    repository.write("src/lib.rs", LIBRARY);
    repository
}

fn bytes(report: &Report, list: &str, name: &str) -> u64 {
    let row = report.named(list, name).unwrap_or_else(|| panic!("no {name} in {}", report.0));
    row["bytes"].as_u64().unwrap()
}

fn sum(rows: &[Value]) -> u64 {
    rows.iter().map(|row| row["bytes"].as_u64().unwrap()).sum()
}

#[test]
#[ignore = "needs the wasm32 target"]
fn every_byte_of_the_kept_file_is_charged_once_and_planted_parts_are_found() {
    let repository = planted();
    for backend in ["native", "wasm"] {
        let size = |flags: &str| {
            repository.run(&format!("size --backend {backend} {flags} --format json")).report()
        };
        let found = size(&format!("-o {backend}.kept"));
        let kept = std::fs::read(repository.path(&format!("{backend}.kept"))).unwrap();
        assert_eq!(found.at("bytes"), kept.len());
        for list in ["sections", "crates", "files"] {
            assert_eq!(sum(found.list(list)), kept.len() as u64, "{list}");
        }
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        gzip.write_all(&kept).unwrap();
        assert!((found.number("gzip") / gzip.finish().unwrap().len() as f64 - 1.0).abs() < 0.01);
        assert!(found.number("brotli") < found.number("gzip"));

        assert_eq!(bytes(&found, "data", "mylib::TABLE"), 20_000);
        assert_eq!(found.named("generics", "mylib::generic").unwrap()["copies"], 3);
        let [own, inlined] =
            ["work", "inlined"].map(|it| bytes(&found, "functions", &format!("mylib::{it}")));
        assert!(inlined > 400 && own < inlined, "{own} and {inlined}");
        assert_eq!(bytes(&size("--no-inline"), "functions", "mylib::work"), own + inlined);

        let ran = |name| found.named("functions", name).unwrap()["ran"].as_bool();
        let counted = |it| (backend == "wasm").then_some(it);
        assert_eq!([ran("mylib::inlined"), ran("mylib::unused")], [true, false].map(counted));
        let callers = &found.named("machinery", "formatting").unwrap()["callers"];
        assert!(callers.as_array().unwrap().iter().any(|it| it["name"] == "mylib::unused"));

        let stripped = repository.run(&format!("size {backend}.kept --format json")).report();
        assert_eq!(stripped.at("sections"), found.at("sections"));
        assert!(stripped.caveat("unknown_symbols").is_some(), "{}", stripped.0);
    }
    Outcome::of(&mut std::process::Command::new(repository.path("native.kept"))).succeeded();
}

#[test]
#[ignore = "needs the wasm32 target"]
fn a_cdylib_is_measured_without_a_workload_and_against_a_revision() {
    let repository = Repository::new(".");
    repository.sandbox.package("repo", "mylib", "[lib]\ncrate-type = [\"cdylib\"]\n");
    let export = "#[no_mangle] pub extern \"C\" fn run() -> u64 { work() }";
    repository.write("src/lib.rs", &format!("{LIBRARY}\n{export}"));
    repository.run("size --backend wasm").succeeded();
    repository.commit();
    repository.write("src/lib.rs", &repository.read("src/lib.rs").replace("20_000", "25_000"));
    let files = files_outside_target(&repository.path(""));

    let found = repository.run("size --backend wasm --against HEAD --format json").report();
    let table = found.named("data", "mylib::TABLE").unwrap();
    assert!(table["before"] == 20_000 && table["bytes"] == 25_000, "{table}");
    assert!((found.number("bytes") - found.number("before/bytes") - 5000.0).abs() < 100.0);
    assert_eq!(files_outside_target(&repository.path("")), files);

    repository.run("size -o src/lib.rs --backend wasm").failed(2, &["src/lib.rs"]);
    repository.run("size Cargo.toml").failed(2, &["Cargo.toml"]);
}

#[test]
#[ignore = "needs the wasm32 target"]
fn each_export_keeps_what_removing_it_saves_and_the_users_line_is_named() {
    let repository = Repository::new(".");
    repository.sandbox.package("repo", "mylib", "[lib]\ncrate-type = [\"cdylib\"]\n");
    repository.write("src/font.ttf", &(0..9000).map(|n| n.to_string()).collect::<String>());
    let exports = [
        (
            "count",
            r#"fn count(n: u32) -> usize { static mut ZEROS: [u8; 50_000] = [0; 50_000]; format!("{n}{:p}", &raw mut ZEROS).len() }"#,
        ),
        ("digits", r#"fn digits(n: f64) -> usize { format!("{n:.1}").len() }"#),
        ("glyph", r#"fn glyph(at: usize) -> u8 { include_bytes!("font.ttf")[at % 30_000] }"#),
    ];
    let write_all_but = |removed: &str| {
        let kept = exports.iter().filter(|(name, _)| *name != removed);
        repository.write(
            "src/lib.rs",
            &kept
                .map(|(_, code)| format!("#[no_mangle] pub extern \"C\" {code}\n"))
                .collect::<String>(),
        );
    };
    let size = |flags: &str| repository.json(&format!("size --backend wasm {flags}"));
    write_all_but("");
    let whole = size("");
    assert_eq!(bytes(&whole, "data", "glyph {font.ttf at lib.rs:3}"), 34_890);
    assert!(bytes(&whole, "crates", "mylib") > 34_890);
    let way = size("--why dragon");
    assert_eq!((way.at("why/export"), way.at("why/line/line")), (&"digits".into(), &2.into()));

    for removed in ["glyph", "digits"] {
        write_all_but(removed);
        let saved = whole.number("bytes") - size("").number("bytes");
        let said = bytes(&whole, "exports", removed) as f64;
        assert!((said / saved - 1.0).abs() < 0.05, "{removed}: {said} said, and {saved} saved");
    }
    repository.commit();
    write_all_but("");
    assert_eq!(size("--against HEAD").at("blamed/0/line"), 2);

    let cargo = "build --release --target wasm32-unknown-unknown --target-dir target";
    Outcome::of(
        std::process::Command::new("cargo").args(cargo.split(' ')).current_dir(repository.path("")),
    )
    .succeeded();
    let file = "target/wasm32-unknown-unknown/release/mylib.wasm";
    let length = repository.path(file).metadata().unwrap().len() as f64;
    assert_eq!(repository.json(&format!("size {file}")).number("bytes"), length);
    assert!(
        (whole.number("download/bytes") / length - 1.0).abs() < 0.0005,
        "{length} {}",
        whole.at("download")
    );
}

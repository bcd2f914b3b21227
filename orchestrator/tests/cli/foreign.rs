//! Other tools' files, as the commands take them.

use std::fs;
use std::process::Command;

use crate::support::{Outcome, Sandbox};

const FOLDED: &str =
    "main;<[u8; 32] as mylib::Enc>::put 30\nmain;mylib::parse::h0123456789abcdef;malloc 10\n";

#[test]
fn convert_goes_by_the_extension_and_spares_its_input() {
    let sandbox = Sandbox::new();
    sandbox.write("in.dat", FOLDED);
    for (from, to) in [("in.dat", "a.pb.gz"), ("a.pb.gz", "b.json.gz"), ("b.json.gz", "c.folded")] {
        sandbox.run(&format!("convert {from} -o {to}")).succeeded();
    }
    // Other tools split at every `;`.
    let written = FOLDED.replace("[u8; 32]", "[u8: 32]");
    assert_eq!(fs::read_to_string(sandbox.path("c.folded")).unwrap(), written);
    assert_eq!(sandbox.run("convert a.pb.gz -o -").succeeded(), written);

    fs::hard_link(sandbox.path("in.dat"), sandbox.path("same.dat")).unwrap();
    sandbox.run("convert in.dat -o same.dat").failed(2, &["is the input itself"]);
    sandbox.write("bad.dat", "{\"nodes\": [");
    sandbox.run("convert bad.dat -o c.folded").failed(2, &["bad.dat", "line 1 column"]);
    assert_eq!(fs::read_to_string(sandbox.path("c.folded")).unwrap(), written);
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 6);
}

#[test]
fn names_are_cleaned_and_fractions_are_compared_with_whole_numbers() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", FOLDED);
    sandbox.write("b.txt", FOLDED.replace("30", "12.25"));
    assert_eq!(sandbox.json("summary a.txt --ns mylib").value("mylib::parse", "charged"), 10);
    let diff = sandbox.json("diff a.txt b.txt");
    assert_eq!(
        diff.0["comparisons"][0]["total"],
        serde_json::json!({"before": 40.0, "after": 22.25, "verdict": "unclear"})
    );
    assert!(diff.caveat("untested").is_some());
}

/// Builds a program in the sandbox, and records it with perf's own command.
fn recorded_by_perf(sandbox: &Sandbox, flags: &[&str], steps: u64) {
    let spin = format!("for n in 0..{steps}_u64 {{ std::hint::black_box(n); }}");
    sandbox.write("p.rs", format!("#[inline(always)] fn inner() {{ {spin} }}\n#[inline(never)] fn outer() {{ inner() }}\nfn main() {{ outer(); println!() }}"));
    let run = |program, arguments: &[&str]| {
        Outcome::of(Command::new(program).args(arguments).current_dir(sandbox.path(""))).succeeded()
    };
    run("rustc", &["-gO", "-Cforce-frame-pointers", "p.rs"]);
    if !flags.is_empty() {
        run(
            "perf",
            &[
                &["record", "-N", "-e", "cpu-clock:u", "-F", "500", "-o", "perf.data"],
                flags,
                &["./p"],
            ]
            .concat(),
        );
    }
}

#[test]
#[ignore = "needs perf"]
fn perf_data_gives_what_perf_script_does_however_it_was_recorded() {
    let sandbox = Sandbox::new();
    for flags in [
        &["-q"][..],
        &["-g", "--user-callchains"],
        &["-z", "--call-graph", "dwarf", "--user-callchains"],
        &["--call-graph", "dwarf", "--user-callchains"],
    ] {
        recorded_by_perf(&sandbox, flags, 300_000_000);
        let mut script = Command::new("perf");
        sandbox.write(
            "perf.txt",
            Outcome::of(script.args(["script", "--no-inline"]).current_dir(sandbox.path("")))
                .succeeded(),
        );
        let [data, text] = ["perf.data", "perf.txt"]
            .map(|file| sandbox.json(&format!("summary {file} --no-inline")));
        for key in ["metric", "total", "samples"] {
            assert_eq!(data.at(key), text.at(key), "{flags:?}");
        }
        assert_eq!(data.value("p::outer", "self"), text.value("p::outer", "self"));
        assert!(data.share("p::outer") > 0.8, "{}", data.0);
        assert_eq!(
            data.value_or_zero("p::main", "cumulative") >= data.value("p::outer", "self"),
            flags != ["-q"]
        );
    }
    let piped = Outcome::of(
        sandbox
            .command("summary - --format json")
            .stdin(fs::File::open(sandbox.path("perf.data")).unwrap()),
    );
    assert!(piped.report().value("p::inner", "cumulative") > 0);

    let whole = fs::read(sandbox.path("perf.data")).unwrap();
    sandbox.write("cut.data", &whole[..whole.len() / 2]);
    sandbox.run("summary cut.data").failed(2, &["cut.data", "cut short at byte"]);
}

#[test]
#[ignore = "needs perf and samply"]
fn addresses_are_never_named_from_another_build() {
    let sandbox = Sandbox::new();
    recorded_by_perf(&sandbox, &["--call-graph", "dwarf", "--user-callchains"], 300_000_000);
    let mut import = Command::new("samply");
    Outcome::of(import.args(["import", "--save-only", "perf.data"]).current_dir(sandbox.path("")))
        .succeeded();
    let summaries = || {
        ["perf.data", "profile.json.gz"].map(|file| sandbox.json(&format!("summary {file} --ns p")))
    };
    for summary in summaries() {
        assert!(summary.share("p::inner") > 0.8, "{}", summary.0);
    }
    recorded_by_perf(&sandbox, &[], 7);
    for summary in summaries() {
        assert!(
            summary.list("functions").is_empty() && summary.caveat("other_build").is_some(),
            "{}",
            summary.0
        );
    }
}

//! Other tools' files, as those tools really write them.

use crate::support::Sandbox;

#[test]
fn a_function_that_moved_in_its_file_is_the_same_function() {
    let sandbox = Sandbox::new();
    for (name, line) in [("before.folded", 10), ("after.folded", 11)] {
        let frame = format!("ThreadId({line})-main; mylib::load:src/lib.rs:{line}");
        sandbox.write(name, format!("ThreadId({line})-main 10\n{frame} 90\n"));
        assert_eq!(sandbox.json(&format!("summary {name} --ns mylib")).share("mylib::load"), 0.9);
    }
    assert_eq!(
        sandbox.json("summary after.folded --raw").value("mylib::load:src/lib.rs:11", "self"),
        90
    );
}

#[test]
fn an_array_type_stays_one_frame_through_folded_stacks() {
    let (sandbox, name) = (Sandbox::new(), "<[u8; 32] as mylib::Enc>::put");
    sandbox.write("perf.txt", format!("app 1 1.5: 7 e: \n\tabc {name} (m)\n\tabd main (m)\n"));
    sandbox.run("convert perf.txt -o out.folded").succeeded();
    let folded = std::fs::read_to_string(sandbox.path("out.folded")).unwrap();
    assert_eq!(folded.split(';').count(), 2);
    assert_eq!(sandbox.json("summary out.folded").value(name, "self"), 7);
}

#[test]
fn lost_samples_are_in_the_total_and_have_one_caveat() {
    let sandbox = Sandbox::new();
    let samples = "app 1 1.5: 10 cpu-clock: \n\tabc f (m)\n\n".repeat(8);
    sandbox.write("perf.txt", samples + "app 1 1.6: PERF_RECORD_LOST lost 2\n");
    let summary = sandbox.json("summary perf.txt");
    assert_eq!(summary.0["total"], 100);
    let caveats = summary.list("caveats").iter();
    assert_eq!(caveats.filter(|caveat| caveat["code"] == "lost_samples").count(), 1);
}

#[test]
#[ignore = "needs perf and samply"]
fn a_c_function_in_samplys_file_keeps_its_leading_underscore() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.rs",
        "#[no_mangle] #[inline(never)]
        extern \"C\" fn _spin() { for i in 0..200_000_000 { std::hint::black_box(i); } }
        fn main() { _spin() }",
    );
    let script = "rustc -O app.rs && perf record -q -N --no-bpf-event -e cpu-clock -o perf.data ./app && \
                  samply import --save-only --output app.json perf.data";
    let mut shell = std::process::Command::new("sh");
    crate::support::Outcome::of(shell.args(["-c", script]).current_dir(sandbox.path("")))
        .succeeded();
    let summary = sandbox.json("summary app.json --metric samples");
    assert!(summary.share("_spin") > 0.5, "{}", summary.0);
}

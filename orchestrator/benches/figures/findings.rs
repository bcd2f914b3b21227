//! What `why`'s suggestions gain on the planted cases, and how long it takes.

use crate::planted::{self, KINDS};
use crate::support::Sandbox;
use crate::{percent, seconds};

pub fn measure_gains() {
    let repository = planted::repository();
    let advice = |kind: &str| {
        repository
            .json(&format!("why --backend native --bench kinds --case {}", kind.replace('-', "_")))
    };
    let stated = KINDS.map(|kind| {
        let advice = advice(kind);
        let of_kind = advice.list("findings").iter().filter(|found| found["kind"] == kind);
        of_kind.filter_map(|found| found["share"].as_f64()).sum::<f64>()
    });
    planted::mend(&repository);
    let trial = repository.json("ab --benches --backend native --output-may-differ");
    crate::table(&["planted, natively", "stated share", "gain by `ab`", "of the share"]);
    for (kind, share) in KINDS.into_iter().zip(stated) {
        let case = trial.named("cases", &kind.replace('-', "_")).unwrap();
        let gain = -case["comparisons"][0]["total"]["change"].as_f64().unwrap();
        println!("| {kind} | {} | {} | {:.2} |", percent(share), percent(gain), gain / share);
    }
}

/// Each command runs once before it is timed, so that nothing is left to build.
pub fn measure_time() {
    let (repository, sandbox) = (planted::repository(), Sandbox::new());
    let again = |run: &dyn Fn() -> String| {
        run();
        seconds(|| drop(run()))
    };
    let case = again(&|| repository.run("why --bench kinds --case hashing").succeeded());
    let [why, record] =
        ["why @json", "record both @json"].map(|line| again(&|| sandbox.run(line).succeeded()));
    crate::table(&["command", "time", "to `record both`"]);
    println!("| `why`, one case | {case:.1} s | |");
    println!("| `why`, the json workload | {why:.1} s | {:.2}× |", why / record);
}

//! Whether time goes to the right function, where the truth is known without a sampler.

use crate::percent;
use crate::support::{Outcome, Sandbox, without_perf_privileges};

pub fn measure() {
    let sandbox = Sandbox::new();
    crate::table(&["calibration", "time misplaced"]);
    for (backend, sampler) in
        [("native", "perf"), ("wasm", "timer"), ("wasm", "epoch"), ("wasm", "fuel")]
    {
        let summary = sandbox.json(&format!("record {backend} @calibration --sampler {sampler}"));
        println!("| {backend}, {sampler} | {} |", percent(summary.misplaced_share()));
    }

    let component = sandbox.json("record wasm @calibration --target wasm32-wasip2");
    println!("| wasm, timer, a wasip2 component | {} |", percent(component.misplaced_share()));

    println!();
    crate::table(&["library frame above recursion", "kept", "stated as truncated"]);
    for (specimen, depth) in [("deep", "300 frames of 100 bytes"), ("abyss", "15,000 frames")] {
        for backend in ["native", "wasm"] {
            let summary = sandbox.json(&format!("record {backend} %{specimen}"));
            let stated = summary
                .caveat("truncated_stacks")
                .and_then(|text| text.split(' ').find(|w| w.ends_with('%')));
            let kept = percent(summary.share_or_zero("specimens::call_back"));
            println!("| {depth}, {backend} | {kept} | {} |", stated.unwrap_or("none"));
        }
    }

    println!();
    crate::table(&[
        "beside page faults, unprivileged",
        "true share",
        "reported",
        "shown as [kernel]",
    ]);
    let mut command = sandbox.command("record native %page_faults --format json");
    let summary = Outcome::of(without_perf_privileges(&mut command)).report();
    let kernel =
        summary.named("unseen", "[kernel]").map_or(0.0, |row| row["value"].as_f64().unwrap());
    let shares = [
        summary.phase_share("compute"),
        summary.share("specimens::compute"),
        kernel / summary.0["total"].as_f64().unwrap(),
    ];
    println!("| the computing function | {} |", shares.map(percent).join(" | "));
}

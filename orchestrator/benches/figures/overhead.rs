//! How much each way of measuring slows a wasm workload, in pairs that share a core, as in `ab`.

use twinprof_analysis::analysis::PairedChange;
use twinprof_model::profile::Sampler;
use twinprof_model::system::cores::Cores;
use twinprof_wasmtime::cost::{Way, paired_times};

use crate::support::Sandbox;

const PAIRS: usize = 12;

pub fn measure() {
    let (sandbox, core) = (Sandbox::new(), Cores::of_this_process().best().unwrap());
    crate::table(&["workload", "way", "slowdown", "99% interval"]);
    for (workload, file) in [
        ("@markdown", "markdown-workload"),
        ("@json", "json-workload"),
        ("%interpreter", "interpreter"),
    ] {
        sandbox.run(&format!("record wasm {workload} --runs 1 --no-exact")).succeeded();
        let module = crate::latest_artifact(&format!("{file}.wasm"));
        let mut ways = vec![("exact counts", Way::Counted), ("wasmtime's fuel", Way::Fuelled)];
        if workload == "@markdown" {
            ways.push(("the timer, at 999 Hz", Way::Sampled(Sampler::Timer)));
            ways.push(("plain again", Way::Sampled(Sampler::None)));
        }
        for (name, way) in ways {
            let times = paired_times(&module, way, core, crate::trials(PAIRS)).unwrap();
            let PairedChange { change, interval: [low, high], .. } =
                PairedChange::of(&times).unwrap();
            let [ratio, low, high] = [change, low, high].map(|change| 1.0 + change);
            println!("| {} | {name} | {ratio:.3}× | {low:.3} … {high:.3} |", &workload[1..]);
        }
    }
}

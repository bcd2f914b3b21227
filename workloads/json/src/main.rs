//! Parses and prints generated records with serde_json.

use serde_json::Value;

const RECORDS: usize = 2_000;
const PASSES: usize = 100;

twinprof_shim::workload!(run);

fn run() -> serde_json::Result<String> {
    let text = twinprof_shim::setup(records);
    let mut printed = String::new();
    for _ in 0..PASSES {
        let value: Value = twinprof_shim::phase("parse", || serde_json::from_str(&text))?;
        printed = twinprof_shim::phase("print", || serde_json::to_string_pretty(&value))?;
    }
    Ok(printed)
}

fn records() -> String {
    let records: Vec<String> = (0..twinprof_shim::size(RECORDS) as u64).map(record).collect();
    format!("[{}]", records.join(",\n"))
}

fn record(id: u64) -> String {
    let noise = id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    let readings: Vec<String> = (0..noise % 9).map(|shift| (noise >> shift).to_string()).collect();
    format!(
        r#"{{"id": {id}, "name": "sensor \"{noise:x}\" caf\u00e9", "active": {active},
            "position": {{"x": {x}.25, "y": -{y}.5e-3}}, "parent": null, "readings": [{readings}]}}"#,
        active = noise.is_multiple_of(3),
        x = noise % 1_000,
        y = noise % 77_777,
        readings = readings.join(", "),
    )
}

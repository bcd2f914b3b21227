//! What JavaScript engines share: wasm-bindgen, the script's helpers, phases and counting.
//!
//! `host/` is the JavaScript that runs a workload. It imports nothing from an engine's runtime,
//! which an engine's folder wraps as the `Host` of host/run.mjs. `wire` has what passes to and from
//! it.

pub mod after_linking;
pub mod counting;
pub mod failure;
pub mod js_names;
pub mod operators;
pub mod outline;
pub mod panic_probe;
pub mod prebuilt;
pub mod wire;

/// The shared JavaScript, by its paths from the back ends' folder.
pub const HOST_FILES: [(&str, &str); 7] = [
    ("javascript/host/counting.mjs", include_str!("host/counting.mjs")),
    ("javascript/host/diagnosis.mjs", include_str!("host/diagnosis.mjs")),
    ("javascript/host/failure.mjs", include_str!("host/failure.mjs")),
    ("javascript/host/module.mjs", include_str!("host/module.mjs")),
    ("javascript/host/package.mjs", include_str!("host/package.mjs")),
    ("javascript/host/records.mjs", include_str!("host/records.mjs")),
    ("javascript/host/run.mjs", include_str!("host/run.mjs")),
];

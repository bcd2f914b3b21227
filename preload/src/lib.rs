//! Samples the process that it is preloaded into, and sends the stacks over the shim's channel.

#[allow(dead_code, reason = "the shim sends the other records")]
#[path = "../../wasm-shim/src/channel.rs"]
mod channel;
mod sampler;
#[path = "../../wasm-shim/src/stacks.rs"]
mod stacks;
mod unwind;

use std::env;
use std::ffi::OsString;
use std::sync::OnceLock;

use channel::{send, Record};
use stacks::{send_memory_map, send_stack};

static SAMPLED_PROCESS: OnceLock<u32> = OnceLock::new();

#[used]
#[link_section = ".init_array"]
static START: extern "C" fn() = start;

extern "C" fn start() {
    let hz = take_variable("TWINPROF_PRELOAD_HZ").and_then(|hz| hz.to_str()?.parse().ok());
    let Some(hz) = hz else { return };
    // Child processes are not sampled.
    match take_variable("TWINPROF_PRELOAD_OTHERS") {
        Some(others) => env::set_var("LD_PRELOAD", others),
        None => env::remove_var("LD_PRELOAD"),
    }
    send(Record::SetupBegin, &[]);
    if sampler::start(hz).is_ok() {
        SAMPLED_PROCESS.get_or_init(std::process::id);
        // SAFETY: `finish` may run at any time.
        unsafe { libc::atexit(finish) };
    }
    send(Record::SetupEnd, &[]);
}

extern "C" fn finish() {
    // A forked child inherits this handler.
    if SAMPLED_PROCESS.get() != Some(&std::process::id()) {
        return;
    }
    let Some(samples) = sampler::stop() else { return };
    send(Record::End, &[]);
    for (sample, leaf_first) in samples.iter() {
        send_stack(Record::Sample, &[sample.time_ns], &sample.thread, leaf_first);
    }
    send_memory_map();
}

fn take_variable(name: &str) -> Option<OsString> {
    env::var_os(name).inspect(|_| env::remove_var(name))
}

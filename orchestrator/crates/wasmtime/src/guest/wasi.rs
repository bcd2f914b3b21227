//! WASI's context, with fixed clocks and random bytes where a run must repeat exactly.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use twinprof_measure::capture::protocol::{CHANNEL_VARIABLE, SIZE_VARIABLE, WASI_SOCKET};
use twinprof_measure::project::invocation::Invocation;
use twinprof_measure::project::spec::Preopen;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{Deterministic, FsPerms, HostMonotonicClock, HostWallClock, WasiCtxBuilder};

pub fn context(
    invocation: &Invocation,
    fixed_seed: Option<u32>,
    is_component: bool,
) -> Result<WasiP1Ctx> {
    let mut builder = WasiCtxBuilder::new();
    builder.arg("workload").args(&invocation.arguments);
    builder.env(CHANNEL_VARIABLE, WASI_SOCKET.to_string());
    if is_component {
        builder.env(SIZE_VARIABLE, format!("{:016x}", invocation.size_factor.to_bits()));
    }
    builder.envs(&Vec::from_iter(invocation.guest_environment()));
    // On this thread, the time that file access takes is the guest's.
    builder.inherit_stdout().inherit_stderr().allow_blocking_current_thread(true);
    for Preopen { host, guest } in &invocation.preopens {
        (builder.preopened_dir(host, guest, FsPerms::ReadWrite).map_err(anyhow::Error::from))
            .with_context(|| format!("cannot open --dir {}", host.display()))?;
    }
    if let Some(seed) = fixed_seed {
        let bytes = twinprof_measure::instrument::fixed_random_bytes(seed);
        builder.insecure_random_seed(
            bytes.first_chunk().map_or(0, |chunk| u128::from_le_bytes(*chunk)),
        );
        builder.insecure_random(Deterministic::new(bytes.clone()));
        builder.secure_random(Deterministic::new(bytes));
        builder.wall_clock(SteppingClock::default()).monotonic_clock(SteppingClock::default());
    }
    Ok(builder.build_p1())
}

/// Advances a millisecond at each reading, so that a module that waits for it does not hang.
#[derive(Default)]
struct SteppingClock(AtomicU64);

impl SteppingClock {
    const STEP: Duration = Duration::from_millis(1);
    const WALL_START: Duration = Duration::from_secs(1_700_000_000);
}

impl HostMonotonicClock for SteppingClock {
    fn resolution(&self) -> u64 {
        Self::STEP.as_nanos() as u64
    }

    fn now(&self) -> u64 {
        self.0.fetch_add(Self::STEP.as_nanos() as u64, Ordering::Relaxed)
    }
}

impl HostWallClock for SteppingClock {
    fn resolution(&self) -> Duration {
        Self::STEP
    }

    fn now(&self) -> Duration {
        Self::WALL_START + Duration::from_nanos(HostMonotonicClock::now(self))
    }
}

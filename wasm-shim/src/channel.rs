//! Sends records to twinprof: version 1 of the protocol that its docs/formats.md describes.

#[allow(dead_code)] // Only some builds send stacks, and only a suite sends reports.
#[derive(Clone, Copy)]
pub enum Record {
    Begin = 1,
    End = 2,
    SetupBegin = 3,
    SetupEnd = 4,
    PhaseBegin = 5,
    PhaseEnd = 6,
    Panic = 7,
    Error = 8,
    Done = 9,
    MemoryMap = 10,
    Sample = 11,
    Allocations = 12,
    PeakLiveBytes = 13,
    Report = 14,
}

#[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
pub fn send(record: Record, payload: &[u8]) {
    #[link(wasm_import_module = "twinprof_v1")]
    extern "C" {
        #[link_name = "record"]
        fn twinprof_record(kind: u32, payload: *const u8, length: usize);
    }
    // SAFETY: the host only reads `length` bytes at `payload`, and only during the call.
    unsafe { twinprof_record(record as u32, payload.as_ptr(), payload.len()) }
}

/// An import of our own would keep the module from running anywhere else, so this borrows the one
/// WASI call that no workload can use.
#[cfg(all(target_os = "wasi", target_env = "p1"))]
pub fn send(record: Record, payload: &[u8]) {
    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    extern "C" {
        fn sock_send(
            socket: u32,
            parts: &[usize; 2],
            count: usize,
            flags: u32,
            sent: &mut usize,
        ) -> i32;
    }
    static SOCKET: std::sync::OnceLock<Option<u32>> = std::sync::OnceLock::new();
    if let Some(socket) =
        SOCKET.get_or_init(|| std::env::var("TWINPROF_CHANNEL_V1").ok()?.parse().ok())
    {
        let part = [payload.as_ptr() as usize, payload.len()];
        // SAFETY: the host reads the one part and writes `sent`, and only during the call.
        unsafe { sock_send(*socket, &part, 1, record as u32, &mut 0) };
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
pub use pipe::*;

#[cfg(not(any(
    all(target_arch = "wasm32", target_os = "unknown"),
    all(target_os = "wasi", target_env = "p1"),
    target_os = "linux",
    target_os = "macos"
)))]
pub fn send(_: Record, _: &[u8]) {}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod pipe {
    use std::ffi::{c_int, c_long};
    use std::fs::File;
    use std::io::Write;
    use std::os::fd::BorrowedFd;
    use std::sync::{Mutex, OnceLock};

    const CLOCK_MONOTONIC: c_int = if cfg!(target_os = "macos") { 6 } else { 1 };
    const CLOCK_PROCESS_CPUTIME_ID: c_int = if cfg!(target_os = "macos") { 12 } else { 2 };

    const HEADER_BYTES: usize = 24;
    /// A record up to this long takes one system call.
    const BUFFER_BYTES: usize = 256;

    pub fn send(record: super::Record, payload: &[u8]) {
        static PIPE: OnceLock<Option<(u32, Mutex<File>)>> = OnceLock::new();
        let opened = PIPE.get_or_init(|| Some((std::process::id(), inherited_pipe()?)));
        // A child of `fork` has the pipe too, but its clocks are not the workload's.
        let ours = opened.as_ref().filter(|(sender, _)| *sender == std::process::id());
        let Some(Ok(mut pipe)) = ours.map(|(_, pipe)| pipe.lock()) else { return };

        let (first, rest) = payload.split_at(payload.len().min(BUFFER_BYTES - HEADER_BYTES));
        let mut buffer = [0; BUFFER_BYTES];
        buffer[..4].copy_from_slice(&(record as u32).to_le_bytes());
        buffer[4..8].copy_from_slice(&(payload.len() as u32).to_le_bytes());
        buffer[8..16].copy_from_slice(&monotonic_ns().to_le_bytes());
        buffer[16..24].copy_from_slice(&nanoseconds(CLOCK_PROCESS_CPUTIME_ID).to_le_bytes());
        let start = &mut buffer[..HEADER_BYTES + first.len()];
        start[HEADER_BYTES..].copy_from_slice(first);
        // If twinprof is gone there is nobody left to tell.
        let _ = pipe.write_all(start).and_then(|()| pipe.write_all(rest));
    }

    fn inherited_pipe() -> Option<Mutex<File>> {
        let channel = std::env::var("TWINPROF_CHANNEL_V1").ok()?;
        let (descriptor, launcher) = channel.split_once(':')?;
        // The workload's own children inherit the variable, but are not the workload.
        if launcher.parse() != Ok(std::os::unix::process::parent_id()) {
            return None;
        }
        let descriptor = descriptor.parse().ok().filter(|&number| number > 2)?;
        // SAFETY: our parent opened this descriptor for us, and nothing in this process owns it, so
        // it stays open. The shim and the preloaded sampler each write to a duplicate of their own.
        let inherited = unsafe { BorrowedFd::borrow_raw(descriptor) };
        Some(Mutex::new(inherited.try_clone_to_owned().ok()?.into()))
    }

    pub fn monotonic_ns() -> u64 {
        nanoseconds(CLOCK_MONOTONIC)
    }

    fn nanoseconds(clock: c_int) -> u64 {
        extern "C" {
            fn clock_gettime(clock: c_int, time: *mut [c_long; 2]) -> c_int;
        }
        let mut time = [0; 2];
        // SAFETY: this symbol's `timespec` is two C longs, which `time` has room for.
        unsafe { clock_gettime(clock, &mut time) };
        time[0] as u64 * 1_000_000_000 + time[1] as u64
    }
}

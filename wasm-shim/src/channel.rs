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
    Size = 15,
    LiveBytes = 16,
}

#[cfg(target_family = "wasm")]
pub fn send(record: Record, payload: &[u8]) {
    call_host(record, payload.as_ptr().cast_mut(), payload.len());
}

/// Asks what a size is to be. A wasm host answers by overwriting the number.
#[cfg(target_family = "wasm")]
#[allow(dead_code)] // Only the shim itself asks.
pub fn ask(record: Record, number: u64) -> u64 {
    let mut payload = number.to_le_bytes();
    call_host(record, payload.as_mut_ptr(), payload.len());
    u64::from_le_bytes(payload)
}

/// Asks what a size is to be. Natively the pipe goes one way, so the factor is in a variable.
#[cfg(not(target_family = "wasm"))]
#[allow(dead_code)] // Only the shim itself asks.
#[inline(never)]
pub fn ask(record: Record, number: u64) -> u64 {
    static FACTOR: std::sync::OnceLock<Option<f64>> = std::sync::OnceLock::new();
    let factor = FACTOR.get_or_init(|| {
        send(record, &number.to_le_bytes());
        u64::from_str_radix(&std::env::var("TWINPROF_SIZE_V1").ok()?, 16).ok().map(f64::from_bits)
    });
    factor.map_or(number, |factor| (number as f64 * factor).round() as u64)
}

#[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
fn call_host(record: Record, payload: *mut u8, length: usize) {
    #[link(wasm_import_module = "twinprof_v1")]
    extern "C" {
        #[link_name = "record"]
        fn twinprof_record(kind: u32, payload: *mut u8, length: usize);
    }
    // SAFETY: the host uses `length` bytes at `payload` during the call, and writes only for `ask`.
    unsafe { twinprof_record(record as u32, payload, length) }
}

/// An import of our own would keep the module from running anywhere else, so this borrows the one
/// WASI call that no workload can use.
#[cfg(all(target_os = "wasi", target_env = "p1"))]
fn call_host(record: Record, payload: *mut u8, length: usize) {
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
        let part = [payload as usize, length];
        // SAFETY: the host uses the one part and `sent` during the call, and writes only for `ask`.
        unsafe { sock_send(*socket, &part, 1, record as u32, &mut 0) };
    }
}

/// A component can import nothing of ours either. It asks for more pages than a memory can have,
/// which always fails, and twinprof reads the number: a tag in the top byte, and three more.
#[cfg(all(target_arch = "wasm32", target_os = "wasi", target_env = "p2"))]
fn call_host(record: Record, payload: *mut u8, length: usize) {
    static SIZE_FACTOR: std::sync::OnceLock<Option<f64>> = std::sync::OnceLock::new();
    let read = || u64::from_str_radix(&std::env::var("TWINPROF_SIZE_V1").ok()?, 16).ok();
    let Some(factor) = *SIZE_FACTOR.get_or_init(|| read().map(f64::from_bits)) else { return };
    let say = |pages: [u8; 4]| core::arch::wasm32::memory_grow(0, usize::from_le_bytes(pages));
    // SAFETY: there are `length` bytes at `payload`.
    for piece in unsafe { std::slice::from_raw_parts(payload, length) }.chunks(3) {
        let byte = |index| piece.get(index).copied().unwrap_or(0);
        say([byte(0), byte(1), byte(2), 0x80 | piece.len() as u8]);
    }
    say([record as u8, 0, 0, 0x80]);
    if matches!(record, Record::Size) && factor != 1.0 {
        let number = payload.cast::<u64>();
        // SAFETY: only `ask` sends this record, with a number that may be overwritten.
        unsafe { number.write_unaligned((number.read_unaligned() as f64 * factor).round() as u64) };
    }
}

/// Has Valgrind's callgrind begin to count, if it runs this program. Until then it runs much
/// faster.
#[allow(dead_code)] // The preloaded sampler counts nothing.
#[inline(always)]
pub fn start_counting() {
    const START_INSTRUMENTATION: usize = 0x4354_0004;
    // twinprof looks for this text, to learn that the program will make the request.
    ask_callgrind(START_INSTRUMENTATION, b"twinprof counts from here".as_ptr() as usize);
}

/// Makes a client request: instructions that change nothing, in an order that Valgrind recognizes.
#[inline(always)]
#[allow(unused_variables)]
fn ask_callgrind(request: usize, argument: usize) {
    let words = [request, argument, 0, 0, 0, 0];
    // SAFETY: the rotations add up to two whole turns, and the rest changes no register.
    #[cfg(all(target_os = "linux", target_arch = "x86_64", not(miri)))]
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") words.as_ptr(), inout("rdx") 0_usize => _, options(nostack),
        );
    }
    // SAFETY: the rotations add up to two whole turns, and the rest changes no register.
    #[cfg(all(target_os = "linux", target_arch = "aarch64", not(miri)))]
    unsafe {
        std::arch::asm!(
            "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61",
            "orr x10, x10, x10",
            in("x4") words.as_ptr(), inout("x3") 0_usize => _, options(nostack),
        );
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
pub use pipe::*;

#[cfg(all(
    target_family = "wasm",
    not(all(target_arch = "wasm32", target_os = "unknown")),
    not(all(target_os = "wasi", any(target_env = "p1", target_env = "p2")))
))]
fn call_host(_: Record, _: *mut u8, _: usize) {}

#[cfg(not(any(target_family = "wasm", target_os = "linux", target_os = "macos")))]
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

    const DUMP_COUNTERS: usize = 0x4354_0000;
    const HEADER_BYTES: usize = 24;
    /// A record up to this long takes one system call.
    const BUFFER_BYTES: usize = 256;

    /// Writes a record to the pipe. twinprof finds this function by its name, and leaves it out of
    /// native counts.
    #[inline(never)]
    pub fn send(record: super::Record, payload: &[u8]) {
        static PIPE: OnceLock<Option<(u32, Mutex<File>)>> = OnceLock::new();
        let opened = PIPE.get_or_init(|| Some((std::process::id(), inherited_pipe()?)));
        // A child of `fork` has the pipe too, but its clocks are not the workload's.
        let ours = opened.as_ref().filter(|(sender, _)| *sender == std::process::id());
        let Some(Ok(mut pipe)) = ours.map(|(_, pipe)| pipe.lock()) else { return };

        // Under the lock, callgrind's parts come in the order of the boundaries.
        if record as u32 <= super::Record::PhaseEnd as u32 {
            super::ask_callgrind(DUMP_COUNTERS, 0);
        }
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

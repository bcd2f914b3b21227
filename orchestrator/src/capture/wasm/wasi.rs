//! WASI preview 1, and the one function that MoonBit prints with.

use std::io::{BufWriter, Stdout, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use wasmtime::{Caller, Linker, Module};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{Deterministic, FsPerms, HostMonotonicClock, HostWallClock, WasiCtxBuilder};

use super::host::{Host, guest_bytes, receive_record};
use super::program::Invocation;
use crate::capture::protocol::CHANNEL_VARIABLE;

const WASI: &str = "wasi_snapshot_preview1";
const PRINT_CHAR: (&str, &str) = ("spectest", "print_char");
/// Under WASI the shim sends its records to this socket.
const SHIM_SOCKET: u32 = 0x7477_696e;
const BAD_DESCRIPTOR: u32 = 8;

pub struct Wasi {
    context: WasiP1Ctx,
    printed: BufWriter<Stdout>,
    /// The first half of a UTF-16 pair that is being printed.
    high_surrogate: Option<u16>,
}

impl Wasi {
    pub fn new(invocation: &Invocation, repeatable: bool) -> Result<Self> {
        let mut builder = WasiCtxBuilder::new();
        builder.arg("workload").args(&invocation.arguments);
        builder.env(CHANNEL_VARIABLE, SHIM_SOCKET.to_string());
        // On this thread, the time that file access takes is the guest's.
        builder.inherit_stdout().inherit_stderr().allow_blocking_current_thread(true);
        for (folder, name) in &invocation.folders {
            (builder.preopened_dir(folder, name, FsPerms::ReadWrite).map_err(anyhow::Error::from))
                .with_context(|| format!("cannot open --dir {}", folder.display()))?;
        }
        if repeatable {
            // Random hash seeds alone can move a count by a third.
            let bytes = || {
                (0..4099_u64).map(|n| (n.pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8)
            };
            builder.secure_random(Deterministic::new(bytes().collect()));
            builder.wall_clock(SteppingClock::default()).monotonic_clock(SteppingClock::default());
        }
        let printed = BufWriter::new(std::io::stdout());
        Ok(Self { context: builder.build_p1(), printed, high_surrogate: None })
    }

    pub fn flush(&mut self) -> std::io::Result<()> {
        self.printed.flush()
    }

    fn print_char(&mut self, code: u32) -> std::io::Result<()> {
        let character = match (self.high_surrogate.take(), code) {
            (_, 0xd800..0xdc00) => {
                self.high_surrogate = Some(code as u16);
                return Ok(());
            }
            (Some(high), 0xdc00..0xe000) => {
                char::decode_utf16([high, code as u16]).find_map(Result::ok)
            }
            _ => char::from_u32(code),
        };
        write!(self.printed, "{}", character.unwrap_or(char::REPLACEMENT_CHARACTER))
    }
}

pub fn link(linker: &mut Linker<Host>) -> Result<()> {
    wasmtime_wasi::p1::add_to_linker_sync(linker, |host| &mut host.wasi.context)?;
    linker.allow_shadowing(true).func_wrap(WASI, "sock_send", sock_send)?;
    linker.func_wrap(PRINT_CHAR.0, PRINT_CHAR.1, |mut caller: Caller<Host>, code: u32| {
        wasmtime::Result::Ok(caller.data_mut().wasi.print_char(code)?)
    })?;
    Ok(())
}

pub fn can_print(module: &Module) -> bool {
    let printers = [(WASI, "fd_write"), PRINT_CHAR];
    module.imports().any(|import| printers.contains(&(import.module(), import.name())))
}

fn sock_send(
    mut caller: Caller<Host>,
    socket: u32,
    parts: u32,
    _count: u32,
    kind: u32,
    _sent: u32,
) -> wasmtime::Result<u32> {
    if socket != SHIM_SOCKET {
        return Ok(BAD_DESCRIPTOR);
    }
    let part = guest_bytes(&mut caller, parts, 8)?;
    let [address, length] = [0, 1].map(|word| u32::from_le_bytes(part.as_chunks().0[word]));
    receive_record(caller, kind, address, length).map(|()| 0)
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

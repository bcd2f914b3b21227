//! What a module finds around it: the shim's channel, WASI, MoonBit's printing, memories and
//! tables.

use anyhow::Result;
use twinprof_measure::capture::protocol::{self, Record, WASI_SOCKET, scaled_size};
use twinprof_measure::capture::timeline::monotonic_ns;
use twinprof_measure::project::invocation::Invocation;
use wasmtime::{
    Caller, Extern, ExternType, Linker, Memory, Module, Ref, SharedMemory, Store, Table,
};

use super::counting;
use super::state::{Host, fuel_used, guest_bytes, write_to_guest};

const WASI: &str = "wasi_snapshot_preview1";
const PRINT_CHAR: (&str, &str) = ("spectest", "print_char");
const BAD_DESCRIPTOR: u32 = 8;

/// Builds the module's linker, and returns it with the names of the imports that were stubbed.
pub fn linker(
    store: &mut Store<Host>,
    module: &Module,
    invocation: &Invocation,
    has_fixed_clocks: bool,
) -> Result<(Linker<Host>, Vec<String>)> {
    let mut linker = Linker::new(module.engine());
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |host: &mut Host| &mut host.wasi)?;
    linker.allow_shadowing(true).func_wrap(WASI, "sock_send", sock_send)?;
    linker.func_wrap(protocol::IMPORT.0, protocol::IMPORT.1, receive_record)?;
    linker.func_wrap(PRINT_CHAR.0, PRINT_CHAR.1, |mut caller: Caller<Host>, code: u32| {
        wasmtime::Result::Ok(caller.data_mut().printer.print(code)?)
    })?;
    link_for_suites(&mut linker, invocation, has_fixed_clocks)?;
    counting::link(&mut linker)?;
    define_storage(&mut linker, store, module)?;

    let mut stubbed = Vec::new();
    if invocation.stub_imports {
        let unknown = module.imports().filter(|i| linker.get_by_import(&mut *store, i).is_none());
        stubbed.extend(unknown.map(|import| format!("{}.{}", import.module(), import.name())));
        linker.define_unknown_imports_as_default_values(store, module)?;
    } else {
        // Dependencies bring imports that are never called, and those must not block.
        linker.define_unknown_imports_as_traps(module)?;
    }
    Ok((linker, stubbed))
}

/// Gives a benchmark suite without WASI its environment variables and a clock.
fn link_for_suites(
    linker: &mut Linker<Host>,
    invocation: &Invocation,
    has_fixed_clocks: bool,
) -> Result<()> {
    let invocation = invocation.clone();
    let variable = move |mut caller: Caller<Host>, name: u32, length: u32, to: u32, room: u32| {
        let name = String::from_utf8(guest_bytes(&mut caller, name, length)?)?;
        let Some(value) = invocation.guest_environment().remove(&*name) else { return Ok(-1) };
        if value.len() <= room as usize {
            write_to_guest(&mut caller, to, value.as_bytes())?;
        }
        wasmtime::Result::Ok(value.len() as i32)
    };
    linker.func_wrap(protocol::IMPORT.0, "variable", variable)?;
    let clock = move || if has_fixed_clocks { 0 } else { monotonic_ns() };
    linker.func_wrap(protocol::IMPORT.0, "clock", clock)?;
    Ok(())
}

pub fn can_print(module: &Module) -> bool {
    let printers = [(WASI, "fd_write"), PRINT_CHAR];
    module.imports().any(|import| printers.contains(&(import.module(), import.name())))
}

/// Defines the memories and tables that a module imports. They start empty, since a module linked
/// with `--import-memory` or `--import-table` fills them in itself.
fn define_storage(
    linker: &mut Linker<Host>,
    store: &mut Store<Host>,
    module: &Module,
) -> Result<()> {
    for import in module.imports() {
        let storage: Extern = match import.ty() {
            ExternType::Memory(kind) if kind.is_shared() => {
                SharedMemory::new(module.engine(), kind)?.into()
            }
            ExternType::Memory(kind) => Memory::new(&mut *store, kind)?.into(),
            ExternType::Table(kind) if kind.element().is_nullable() => {
                let empty = Ref::null(kind.element().heap_type());
                Table::new(&mut *store, kind, empty)?.into()
            }
            _ => continue,
        };
        if !matches!(storage, Extern::Table(_)) {
            store.data_mut().imported_memory.get_or_insert(storage.clone());
        }
        linker.define(&*store, import.module(), import.name(), storage)?;
    }
    Ok(())
}

fn receive_record(
    mut caller: Caller<Host>,
    kind: u32,
    address: u32,
    length: u32,
) -> wasmtime::Result<()> {
    let Some(record) = Record::from_number(kind) else { return Ok(()) };
    let payload = guest_bytes(&mut caller, address, length)?;
    if let (Record::Size, Some(usual)) = (record, protocol::number(&payload)) {
        let size = scaled_size(usual, caller.data().size_factor);
        write_to_guest(&mut caller, address, &size.to_le_bytes())?;
    }
    let fuel = fuel_used(&caller);
    caller.data_mut().receive(record, &payload, fuel);
    Ok(())
}

fn sock_send(
    mut caller: Caller<Host>,
    socket: u32,
    parts: u32,
    _count: u32,
    kind: u32,
    _sent: u32,
) -> wasmtime::Result<u32> {
    if socket != WASI_SOCKET {
        return Ok(BAD_DESCRIPTOR);
    }
    let part = guest_bytes(&mut caller, parts, 8)?;
    let [address, length] = [0, 1].map(|word| u32::from_le_bytes(part.as_chunks().0[word]));
    receive_record(caller, kind, address, length).map(|()| 0)
}

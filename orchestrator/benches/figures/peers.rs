//! wasmtime's own ways to measure, run on the modules that twinprof built.

use std::sync::mpsc::channel;

use rustix::time::{ClockId, clock_gettime};
use wasmtime::{Config, Engine, Linker, Module, Store};

#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    Plain,
    #[cfg(feature = "bench-peers")]
    GuestProfiler,
    FuelCounter,
    /// A signal at 1 kHz whose handler does nothing, which no timer can cost less than.
    EmptyHandler,
}

pub struct Compiled(Peer, Module);

impl Compiled {
    pub fn new(peer: Peer, bytes: &[u8]) -> Self {
        let mut config = Config::new();
        config
            .epoch_interruption(
                ![Peer::Plain, Peer::FuelCounter, Peer::EmptyHandler].contains(&peer),
            )
            .consume_fuel(peer == Peer::FuelCounter);
        Self(peer, Module::from_binary(&Engine::new(&config).unwrap(), bytes).unwrap())
    }

    /// The CPU time of one run, in nanoseconds.
    pub fn run(&self) -> f64 {
        let Self(peer, module) = self;
        let engine = module.engine().clone();
        let mut linker = Linker::new(&engine);
        linker.func_wrap("twinprof_v1", "record", |_: u32, _: u32, _: u32| ()).unwrap();
        let mut store = Store::new(&engine, ());
        let (_running, _stopped) = channel::<()>();
        match peer {
            Peer::Plain | Peer::EmptyHandler => {}
            Peer::FuelCounter => store.set_fuel(u64::MAX).unwrap(),
            #[cfg(feature = "bench-peers")]
            Peer::GuestProfiler => profile(&mut store, module, _stopped),
        }
        let instance = linker.instantiate(&mut store, module).unwrap();
        let main = instance.get_typed_func::<(i32, i32), i32>(&mut store, "main").unwrap();
        extern "C" fn do_nothing(_: i32, _: *mut libc::siginfo_t, _: *mut std::ffi::c_void) {}
        let every = std::time::Duration::from_millis(1);
        let _timer = (*peer == Peer::EmptyHandler)
            .then(|| twinprof_platform::start_timer(do_nothing, every).unwrap());
        let start = clock_gettime(ClockId::ThreadCPUTime);
        assert_eq!(main.call(&mut store, (0, 0)).unwrap(), 0);
        let spent = clock_gettime(ClockId::ThreadCPUTime) - start;
        spent.tv_sec as f64 * 1e9 + spent.tv_nsec as f64
    }
}

/// Until the other end of `stopped` is dropped.
#[cfg(feature = "bench-peers")]
fn profile(store: &mut Store<()>, module: &Module, stopped: std::sync::mpsc::Receiver<()>) {
    use std::sync::mpsc::RecvTimeoutError;
    use std::time::Duration;

    use wasmtime::{GuestProfiler, UpdateDeadline};

    const INTERVAL: Duration = Duration::from_millis(1);
    let engine = module.engine().clone();
    let modules = [(String::new(), module.clone())];
    let mut profiler = GuestProfiler::new(&engine, "", INTERVAL, modules).unwrap();
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(move |store| {
        profiler.sample(&store, INTERVAL);
        Ok(UpdateDeadline::Continue(1))
    });
    std::thread::spawn(move || {
        while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
            engine.increment_epoch();
        }
    });
}

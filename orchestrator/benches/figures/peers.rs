//! wasmtime's own ways to measure, run on the modules that twinprof built.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use wasmtime::{Config, Engine, GuestProfiler, Linker, Module, Store, UpdateDeadline};

const INTERVAL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    Plain,
    GuestProfiler,
    FuelCounter,
}

pub struct Compiled(Peer, Module);

impl Compiled {
    pub fn new(peer: Peer, bytes: &[u8]) -> Self {
        let mut config = Config::new();
        config
            .epoch_interruption(peer == Peer::GuestProfiler)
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
        let (_running, stopped) = channel::<()>();
        match peer {
            Peer::Plain => {}
            Peer::FuelCounter => store.set_fuel(u64::MAX).unwrap(),
            Peer::GuestProfiler => {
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
        }
        let instance = linker.instantiate(&mut store, module).unwrap();
        let main = instance.get_typed_func::<(i32, i32), i32>(&mut store, "main").unwrap();
        let start = clock_gettime(ClockId::ThreadCPUTime);
        assert_eq!(main.call(&mut store, (0, 0)).unwrap(), 0);
        let spent = clock_gettime(ClockId::ThreadCPUTime) - start;
        spent.tv_sec as f64 * 1e9 + spent.tv_nsec as f64
    }
}

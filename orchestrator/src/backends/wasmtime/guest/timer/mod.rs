//! Samples with a timer signal, which can stop the guest at any instruction: no bias, and no
//! checks compiled into the module.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod log;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod signal;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod walk;

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
pub use elsewhere::{sample, take_trace};
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use signal::{sample, take_trace};

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod elsewhere {
    use crate::backends::wasmtime::guest::instance::Call;
    use crate::backends::wasmtime::trace::Trace;

    pub fn sample(
        _: Call,
        _: &wasmtime::Module,
        _: std::time::Duration,
    ) -> wasmtime::Result<Vec<wasmtime::Val>> {
        wasmtime::bail!("the timer sampler needs Linux on x86-64")
    }

    pub fn take_trace() -> Option<Trace> {
        None
    }
}

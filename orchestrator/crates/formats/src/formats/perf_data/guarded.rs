//! Calls the crate that parses perf.data, which panics on some damaged files.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Result, bail};

thread_local! {
    static IS_PARSING: Cell<bool> = const { Cell::new(false) };
}

/// A panic in `parse` becomes an error, and prints nothing.
pub fn guarded<T, E: Into<anyhow::Error>>(parse: impl FnOnce() -> Result<T, E>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_PARSING.get() {
                usual(panic);
            }
        }));
    });
    IS_PARSING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(parse));
    IS_PARSING.set(false);
    let Ok(result) = result else { bail!("its fields contradict one another") };
    result.map_err(Into::into)
}

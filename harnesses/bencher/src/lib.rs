//! Stands in for bencher 0.1, the port of libtest's benchmarks to stable Rust.

#[path = "../../libtest/src/bench.rs"]
mod bench;

use std::borrow::Cow;
use std::path::PathBuf;

pub use bench::{black_box, Bencher};

pub type TestName = Cow<'static, str>;

#[derive(Clone, Debug)]
pub struct TestDesc {
    pub name: TestName,
    pub ignore: bool,
}

pub trait TDynBenchFn: Send {
    fn run(&self, bencher: &mut Bencher);
}

pub enum TestFn {
    StaticBenchFn(fn(&mut Bencher)),
    DynBenchFn(Box<dyn TDynBenchFn>),
}

pub struct TestDescAndFn {
    pub desc: TestDesc,
    pub testfn: TestFn,
}

/// Only `run_ignored` has an effect.
#[derive(Default)]
pub struct TestOpts {
    pub filter: Option<String>,
    pub run_ignored: bool,
    pub logfile: Option<PathBuf>,
    pub quiet: bool,
    pub test_threads: Option<usize>,
}

pub fn run_tests_console(
    options: &TestOpts,
    functions: Vec<TestDescAndFn>,
) -> std::io::Result<bool> {
    twinprof_harness::start();
    for TestDescAndFn { desc, testfn } in functions {
        match testfn {
            _ if desc.ignore != options.run_ignored => {}
            TestFn::StaticBenchFn(function) => bench::define(&desc.name, &function),
            TestFn::DynBenchFn(function) => {
                bench::define(&desc.name, &|bencher| function.run(bencher))
            }
        }
    }
    Ok(true)
}

#[macro_export]
macro_rules! benchmark_group {
    ($group:ident, $($function:path),+ $(,)*) => {
        pub fn $group() -> ::std::vec::Vec<$crate::TestDescAndFn> {
            ::std::vec![$($crate::TestDescAndFn {
                desc: $crate::TestDesc { name: ::std::stringify!($function).into(), ignore: false },
                testfn: $crate::TestFn::StaticBenchFn($function),
            }),+]
        }
    };
}

#[macro_export]
macro_rules! benchmark_main {
    ($($group:path),+ $(,)*) => {
        fn main() {
            $(let _ = $crate::run_tests_console(&$crate::TestOpts::default(), $group());)+
        }
    };
}

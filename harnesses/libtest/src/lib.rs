//! Stands in for Rust's own `test` crate. `rustc --test` describes each `#[bench]` and `#[test]`
//! function with the types here, and generates a `main` that passes them to [`test_main_static`].

pub mod bench;

pub use bench::{black_box, Bencher};
pub use TestFn::*;
pub use TestName::*;

/// Older compilers name the types through this module.
pub mod test {
    pub use crate::*;
}

pub struct TestDescAndFn {
    pub desc: TestDesc,
    pub testfn: TestFn,
}

pub struct TestDesc {
    pub name: TestName,
    pub ignore: bool,
    pub ignore_message: Option<&'static str>,
    pub source_file: &'static str,
    pub start_line: usize,
    pub start_col: usize,
    pub end_line: usize,
    pub end_col: usize,
    pub should_panic: ShouldPanic,
    pub compile_fail: bool,
    pub no_run: bool,
    pub test_type: TestType,
}

pub enum TestName {
    StaticTestName(&'static str),
}

pub enum TestFn {
    StaticTestFn(fn() -> Result<(), String>),
    StaticBenchFn(fn(&mut Bencher) -> Result<(), String>),
}

pub enum ShouldPanic {
    No,
    Yes,
    YesWithMessage(&'static str),
}

pub enum TestType {
    UnitTest,
    IntegrationTest,
    DocTest,
    Unknown,
}

pub fn assert_test_result<T: std::process::Termination>(result: T) -> Result<(), String> {
    match result.report() == std::process::ExitCode::SUCCESS {
        true => Ok(()),
        false => Err("the benchmark returned an error".to_owned()),
    }
}

pub fn test_main_static(functions: &[&TestDescAndFn]) {
    twinprof_harness::start();
    for TestDescAndFn { desc, testfn } in functions {
        if let (StaticTestName(name), StaticBenchFn(function), false) =
            (&desc.name, testfn, desc.ignore)
        {
            bench::define(name, &|bencher| {
                function(bencher).unwrap_or_else(|why| twinprof_harness::refuse(&why))
            });
        }
    }
}

/// The generated `main` calls this where a panic aborts.
pub fn test_main_static_abort(functions: &[&TestDescAndFn]) {
    test_main_static(functions);
}

//! Sorts the code that a library calls into a few kinds of cost.

use indexmap::IndexMap;
use twinprof_model::profile::{Home, names};

pub const ALLOCATION: &str = "allocation";
pub const STD: &str = "std";
/// The bucket for code that is not Rust, is not called through std, and is in no bucket.
pub const OTHER: &str = "other";
/// The innermost frame in one of these decides, since Rust reaches JavaScript only through other
/// crates and glue, and a page fault is the kernel's work whichever code touched the page. Among other
/// buckets the outermost frame decides.
pub const INNERMOST_DECIDES: [&str; 4] = [JAVASCRIPT, GLUE, GC, KERNEL];
const KERNEL: &str = "kernel";
pub const HASHING: &str = "hashing";
pub const COPY: &str = "copy";
pub const ENGINE: &str = "engine";
pub const HOST: &str = "host";
pub const JAVASCRIPT: &str = "javascript";
pub const GLUE: &str = "glue";
const GC: &str = "gc";
const SHIM_CRATE: &str = "twinprof_shim";
const HARNESS_CRATE: &str = "twinprof_harness";

/// Each bucket's patterns. A pattern is a path, which takes in all that is inside it, or a name
/// in which `*` stands for any text.
pub type UserBuckets = IndexMap<String, Vec<String>>;

#[rustfmt::skip]
const BUILT_IN: [(&str, &[&str]); 12] = [
    (JAVASCRIPT, &["[js]", "[js *"]),
    (GLUE, &["[glue]", "[glue *"]),
    (GC, &["[gc]"]),
    (ENGINE, &names::ENGINE_PATTERNS),
    (ALLOCATION, &[
        "alloc::alloc", "core::alloc", "std::alloc", "std::sys::alloc", "dlmalloc",
        "alloc::raw_vec::finish_grow", "*::grow_one", "*::grow_amortized", "*::finish_grow",
        "*::do_reserve_and_handle", "__rustc::__rust_*alloc*", "_*rust_*alloc*", "*__rdl_*",
        "malloc*", "calloc", "realloc", "free", "cfree", "posix_memalign", "aligned_alloc",
        "_int_*alloc", "_int_free*", "_*libc_*alloc", "_*libc_free", "mi_*", "_rjem_*",
        "[host memory.grow]",
    ]),
    (COPY, &[
        "mem*cpy", "memmove", "memset", "_*mem*cpy*", "_*memmove*", "_*memset*",
        "core::ptr::copy*", "core::ptr::write_bytes", "core::intrinsics::copy*",
        "core::intrinsics::write_bytes", "<[T]>::copy_from_slice", "[host memory.*",
    ]),
    ("drop", &[
        "core::ptr::drop_in_place", "core::ptr::drop_glue", "core::mem::drop",
        "core::ops::drop::Drop", "alloc::*::drop_slow", "<alloc::rc::Rc as core::clone::Clone>*",
        "<alloc::sync::Arc as core::clone::Clone>*",
    ]),
    (HASHING, &["core::hash", "std::hash", "hashbrown::map::make_hash*"]),
    ("formatting", &["core::fmt", "alloc::fmt", "alloc::string::ToString"]),
    (KERNEL, &[names::KERNEL]),
    (HOST, &["[host*"]),
    ("adapter", &[names::ADAPTER]),
];

/// The helpers through which 128-bit arithmetic is done.
#[rustfmt::skip]
pub const WIDE_INTEGERS: [&str; 7] = [
    "__*ti3", "__*ti4", "*::__*ti3", "*::__*ti4", "*::u128_div_rem",
    "compiler_builtins::int::specialized_div_rem", "compiler_builtins::int::mul",
];

/// What a function says about the cost of the calls that pass through it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind<'a> {
    /// The outermost of these below the library decides, but see [`INNERMOST_DECIDES`].
    Bucket(&'a str),
    /// A function of std, which decides only if there is no bucket below it.
    Std,
    Nothing,
}

pub fn classify<'a>(name: &str, home: Option<Home<'a>>, user: &'a UserBuckets) -> Kind<'a> {
    let paths: Vec<&str> = names::anchors(name).chain([name]).collect();
    let knows = |pattern: &str| paths.iter().any(|path| matches(pattern, path));
    let by_user = user.iter().find(|(_, patterns)| patterns.iter().any(|pattern| knows(pattern)));
    let built_in = || BUILT_IN.iter().find(|(_, patterns)| patterns.iter().any(|p| knows(p)));
    match (by_user.map(|(bucket, _)| &**bucket).or_else(|| Some(built_in()?.0)), home) {
        (Some(bucket), _) => Kind::Bucket(bucket),
        (None, None | Some(Home::Crate(SHIM_CRATE | HARNESS_CRATE))) => Kind::Nothing,
        (None, Some(Home::Crate(dependency))) => Kind::Bucket(dependency),
        (None, Some(Home::Std)) => Kind::Std,
    }
}

pub fn matches_any(patterns: &[&str], name: &str) -> bool {
    names::anchors(name)
        .chain([name])
        .any(|path| patterns.iter().any(|pattern| matches(pattern, path)))
}

fn matches(pattern: &str, path: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else {
        return names::is_within(path, pattern.trim_end_matches("::"));
    };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = path.strip_prefix(start).and_then(|path| path.strip_suffix(end));
    let after_part = |path: &str, part: &str| Some(path.find(part)? + part.len());
    between
        .and_then(|path| {
            middle.split('*').try_fold(path, |p, part| Some(&p[after_part(p, part)?..]))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runtime_functions_fall_into_their_buckets() {
        let user = UserBuckets::from([("unicode".to_owned(), vec!["core::unicode".to_owned()])]);
        for (name, bucket) in [
            ("__rustc::__rust_realloc", "allocation"),
            ("<alloc::alloc::Global as core::alloc::Allocator>::allocate", "allocation"),
            ("alloc::raw_vec::RawVec::grow_one", "allocation"),
            ("[host memory.grow]", "allocation"),
            ("__memmove_avx_unaligned_erms", "copy"),
            ("[host memory.copy]", "copy"),
            ("<alloc::vec::Vec as core::ops::drop::Drop>::drop", "drop"),
            ("<core::hash::sip::Hasher as core::hash::Hasher>::write", "hashing"),
            ("<u32 as core::fmt::Display>::fmt", "formatting"),
            ("[host fd_write]", "host"),
            ("[js]", "javascript"),
            ("[js render]", "javascript"),
            ("[glue __wbindgen_malloc]", "glue"),
            ("[gc]", "gc"),
            ("[v8 WasmToJsWrapper]", "engine"),
            ("core::unicode::conversions::to_lower", "unicode"),
        ] {
            assert_eq!(classify(name, Some(Home::Std), &user), Kind::Bucket(bucket), "{name}");
        }
        assert_eq!(classify("alloc::vec::Vec::push", Some(Home::Std), &user), Kind::Std);
        assert_eq!(
            classify("memchr::find", Some(Home::Crate("memchr")), &user),
            Kind::Bucket("memchr")
        );
        assert_eq!(classify("freeze", None, &user), Kind::Nothing);
    }
}

//! How much of a file is std's code for formatting and for panics, and which calls pull that in.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use twinprof_model::profile::{Anatomy, Function, FunctionId, Home, Metric};

use super::Owners;
use crate::analysis::buckets::matches_any;

/// The patterns of each kind of code. Panics come first, since what prints a panic also formats.
#[rustfmt::skip]
const KINDS: [(&str, &[&str]); 2] = [
    ("panics", &[
        "core::panicking", "core::panic", "std::panicking", "std::panic", "std::backtrace*",
        "std::sys::backtrace", "std::sys::personality", "core::*_fail", "core::*_fail_rt",
        "core::*_failed", "core::*::panic_*", "core::*do_panic*", "__rustc::rust_begin_unwind",
        "__rustc::*panic*", "panic_unwind", "panic_abort",
    ]),
    ("formatting", &["core::fmt", "alloc::fmt", "core::num::flt2dec", "core::num::imp::flt2dec"]),
];
/// The crates with which std prints a backtrace.
const BACKTRACES: [&str; 5] = ["gimli", "addr2line", "rustc_demangle", "miniz_oxide", "object"];

pub struct Machinery {
    pub name: &'static str,
    /// The size of the physical functions that the machinery consists of.
    pub bytes: u64,
    /// The callers outside std, with the most calls first.
    pub callers: Vec<MachineryCaller>,
}

pub struct MachineryCaller {
    pub name: String,
    pub calls: usize,
    /// The function of the machinery that this caller calls most often.
    pub callee: String,
}

pub(super) fn find(anatomy: &Anatomy, owners: &Owners) -> Vec<Machinery> {
    let profile = &anatomy.profile;
    let is_std = |function: &Function| {
        owners.namespace.home(&function.name, &function.file) == Some(Home::Std)
    };
    let kind_of = |function: &Function| {
        let named = KINDS.iter().position(|(_, patterns)| matches_any(patterns, &function.name));
        named.or(matches_any(&BACKTRACES, &function.name).then_some(0)).filter(|_| is_std(function))
    };
    let mut known = BTreeMap::new();
    let mut kind =
        |id: FunctionId| *known.entry(id).or_insert_with(|| kind_of(profile.function(id)));

    let mut bytes = [0; KINDS.len()];
    for (stack, size) in profile.weighted_stacks(&Metric::SIZE) {
        let chain = &profile.locations()[profile.stack(stack)[0].index()];
        if let Some(kind) = kind(chain[chain.len() - 1].function) {
            bytes[kind] += size as u64;
        }
    }
    let mut calls = KINDS.map(|_| BTreeMap::<&str, BTreeMap<&str, usize>>::new());
    for &(location, callee) in &anatomy.calls {
        let caller = owners.of(&profile.locations()[location.index()]);
        if let Some(kind) = kind(callee).filter(|_| !is_std(caller)) {
            let callees = calls[kind].entry(&caller.name).or_default();
            *callees.entry(&profile.function(callee).name).or_default() += 1;
        }
    }
    let caller = |(name, callees): (&str, BTreeMap<&str, usize>)| MachineryCaller {
        name: name.to_owned(),
        calls: callees.values().sum(),
        callee: callees.iter().max_by_key(|entry| entry.1).map_or("", |entry| entry.0).to_owned(),
    };
    let kinds = KINDS.iter().zip(bytes).zip(calls).map(|(((name, _), bytes), calls)| {
        let mut callers = Vec::from_iter(calls.into_iter().map(caller));
        callers.sort_by_key(|caller| Reverse(caller.calls));
        Machinery { name, bytes, callers }
    });
    kinds.filter(|machinery| machinery.bytes > 0).rev().collect()
}

//! Names why a function is much slower in wasm, from what the samples of the two builds are in.
//!
//! Most causes are callees that hold at least a third of the extra time. Indirect calls are found
//! by the lines that were compiled to a call through a pointer. SIMD is the cause if a quarter of
//! the baseline's time is on lines with vector instructions, and the other side has next to none
//! there. Bounds checks and register pressure leave no such trace, so their cause is unknown.

use std::collections::HashMap;

use twinprof_model::profile::{Metric, Operations, StackId};

use crate::analysis::buckets::{self, matches_any};
use crate::analysis::scoped::{Part, ScopedProfile};

/// A cause must account for this much of the extra time.
pub const LEAST_PART: f64 = 1.0 / 3.0;
/// SIMD must be at least this share of the baseline's time for its absence to be the cause.
const LEAST_SIMD: f64 = 0.25;

#[rustfmt::skip]
const MATHS: [&str; 27] = [
    "sin", "cos", "tan", "sincos", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2",
    "expm1", "log", "log2", "log10", "log1p", "pow", "cbrt", "hypot", "fma", "fmod", "round", "fmin",
    "fmax", "ldexp",
];
const INTRINSICS: [&str; 2] = ["core::core_arch", "core::simd"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The baseline uses SIMD there, and the module has none at all.
    SimdOff,
    /// The baseline uses SIMD there, and the module only elsewhere.
    SimdMissing,
    WideIntegers,
    FloatLibrary,
    BulkCopies,
    Allocator,
    IndirectCalls,
    Crossings,
    /// Nothing in the two builds tells.
    Unknown,
}

/// The kinds of code that one function's time is spent in, on one back end.
#[derive(Default)]
pub struct Evidence {
    total: i64,
    in_simd: i64,
    by_cause: HashMap<Cause, i64>,
}

/// Gathers the evidence for each listed function, keyed by its name.
pub fn evidence<'s>(scoped: &'s ScopedProfile) -> HashMap<&'s str, Evidence> {
    let (profile, mut by_function) = (scoped.profile, HashMap::<_, Evidence>::new());
    let operations = operations(scoped);
    for (stack, time) in profile.weighted_stacks(&Metric::CPU) {
        let Some((_, charged)) = scoped.frames(stack).find(|frame| frame.1.part == Part::Listed)
        else {
            continue;
        };
        let line = profile.leaf_line(stack);
        let is_among = |lines: fn(&Operations) -> &std::collections::BTreeSet<(String, u32)>| {
            operations.zip(line.as_ref()).is_some_and(|(found, line)| lines(found).contains(line))
        };
        let by_line = is_among(|found| &found.indirect_calls).then_some(Cause::IndirectCalls);
        let (evidence, cause) =
            (by_function.entry(scoped.name(charged.row)).or_default(), by_callee(scoped, stack));
        evidence.total += time;
        if let Some(cause) = cause.or(by_line) {
            *evidence.by_cause.entry(cause).or_default() += time;
        }
        let mut names =
            profile.frames(stack).take(2).map(|frame| &profile.function(frame.function).name);
        if cause.is_none()
            && would_use_simd128(scoped, stack)
            && (is_among(|it| &it.simd) || names.any(|it| matches_any(&INTRINSICS, it)))
        {
            evidence.in_simd += time;
        }
    }
    by_function
}

/// simd128 changes only code that is compiled with it and has a vector form on wasm. The prebuilt std
/// is not compiled again, and neither hashers nor hash tables have one.
fn would_use_simd128(scoped: &ScopedProfile, stack: StackId) -> bool {
    const NO_VECTOR_FORM: [&str; 4] = ["hashbrown", "alloc::str", "core::str", "core::unicode"];
    let profile = scoped.profile;
    let physical =
        profile.stack(stack).first().and_then(|leaf| profile.locations()[leaf.index()].last());
    let is_prebuilt = physical.is_some_and(|frame| {
        let function = profile.function(frame.function);
        function.file.is_empty() && !scoped.namespace.contains(&function.name, "")
            || function.name.starts_with("<str>::")
            || function.name.starts_with("str::")
    });
    let mut below = scoped.frames(stack).take_while(|(_, role)| role.part != Part::Listed);
    !is_prebuilt && !below.any(|(_, role)| {
        matches!(role.part, Part::Bucket(bucket) if scoped.bucket_name(bucket) == buckets::HASHING)
            || matches_any(&NO_VECTOR_FORM, scoped.name(role.row))
    })
}

pub fn operations<'s>(scoped: &'s ScopedProfile) -> Option<&'s Operations> {
    scoped.profile.facts.as_ref()?.operations.as_ref()
}

/// Finds a cause among the callees. The outermost decides: a copy in `realloc` is the allocator's.
fn by_callee(scoped: &ScopedProfile, stack: StackId) -> Option<Cause> {
    let below = scoped.frames(stack).take_while(|(_, role)| role.part != Part::Listed);
    let causes = below.filter_map(|(_, role)| {
        let name = scoped.name(role.row);
        let bucket =
            if let Part::Bucket(bucket) = role.part { scoped.bucket_name(bucket) } else { "" };
        match bucket {
            buckets::ALLOCATION => Some(Cause::Allocator),
            // An inlined copy of a few bytes is a load and a store.
            buckets::COPY if !name.starts_with("core::") && !name.starts_with('<') => {
                Some(Cause::BulkCopies)
            }
            buckets::HOST | buckets::JAVASCRIPT | buckets::GLUE => Some(Cause::Crossings),
            buckets::ENGINE if name.contains("Wrapper") || name.contains("ToJs") => {
                Some(Cause::Crossings)
            }
            buckets::ENGINE if name.contains("emory") => Some(Cause::BulkCopies),
            _ if matches_any(&buckets::WIDE_INTEGERS, name) => Some(Cause::WideIntegers),
            _ => is_maths(name).then_some(Cause::FloatLibrary),
        }
    });
    causes.last()
}

/// Whether this is a maths function of compiler-builtins or of libc, whose variants have names such
/// as `__sin_fma` and `__ieee754_pow_fma`.
fn is_maths(name: &str) -> bool {
    let variant = name.strip_prefix("__").map(|rest| rest.trim_start_matches("ieee754_"));
    let bare = variant.and_then(|rest| rest.split('_').next()).unwrap_or(name);
    let is_known = |name: &str| MATHS.contains(&name);
    name.starts_with("compiler_builtins::math::")
        || is_known(bare)
        || bare.strip_suffix('f').is_some_and(is_known)
}

/// Picks the cause of a function's extra time. `operations` are the slower side's.
pub fn cause([baseline, other]: [&Evidence; 2], operations: Option<&Operations>) -> Cause {
    let extra = (other.total - baseline.total) as f64;
    let more =
        |(cause, time): (&Cause, &i64)| (time - baseline.by_cause.get(cause).unwrap_or(&0), *cause);
    let most = other.by_cause.iter().map(more).max_by_key(|(time, cause)| (*time, *cause as u8));
    let simd_share = |side: &Evidence| side.in_simd as f64 / side.total.max(1) as f64;
    let lacks_simd = simd_share(baseline) >= LEAST_SIMD && simd_share(other) < LEAST_SIMD / 5.0;
    match (most, operations) {
        (Some((time, cause)), _) if time as f64 >= LEAST_PART * extra => cause,
        (_, Some(Operations { has_simd: true, .. })) if lacks_simd => Cause::SimdMissing,
        (_, Some(_)) if lacks_simd => Cause::SimdOff,
        _ => Cause::Unknown,
    }
}

impl Cause {
    pub fn description(self) -> &'static str {
        match self {
            Self::SimdOff => "SIMD with simd128 off",
            Self::SimdMissing => "SIMD only natively",
            Self::WideIntegers => "128-bit arithmetic",
            Self::FloatLibrary => "floating-point library calls",
            Self::BulkCopies => "bulk copies",
            Self::Allocator => "the allocator",
            Self::IndirectCalls => "indirect calls",
            Self::Crossings => "crossings to the host",
            Self::Unknown => "unknown",
        }
    }

    pub fn remedy(self) -> Option<&'static str> {
        Some(match self {
            Self::SimdOff => {
                "Try `twinprof ab --rustflags=-Ctarget-feature=+simd128`, or `twinprof tune`."
            }
            Self::SimdMissing => "Give the function a path that uses `core::arch::wasm32`.",
            Self::WideIntegers => {
                "wasm multiplies and divides 128 bits by a call. Keep to 64-bit results on wasm32."
            }
            Self::FloatLibrary => {
                "wasm does these in software. Write `a * b + c` for `mul_add`, and call the others less often."
            }
            Self::BulkCopies => {
                "Each copy of unknown length is a call into the engine. Copy less often, or fixed-size arrays."
            }
            Self::Allocator => {
                "Reuse buffers, or try another allocator. `record --alloc` names who allocates."
            }
            Self::IndirectCalls => {
                "wasm checks each call through a pointer. Use generics or an enum in place of `dyn`."
            }
            Self::Crossings => "Cross less often, with more data each time.",
            Self::Unknown => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_c_function_that_only_begins_like_one_of_libm_is_not_maths() {
        assert_eq!(["sinf", "__sin_fma", "__ieee754_pow_fma"].map(super::is_maths), [true; 3]);
        assert_eq!(["log_write", "pow_mod", "mylib::log"].map(super::is_maths), [false; 3]);
    }
}

//! Recognizes functions that stand for one operator or hint, whose names tell a reader nothing.

const HINTS: [&str; 4] = ["likely", "unlikely", "cold_path", "black_box"];
const PRIMITIVES: [&str; 16] = [
    "u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize", "f32",
    "f64", "bool", "char",
];
/// These traits are a primitive's operators and conversions.
const OPERATORS: [&str; 3] = ["core::convert::", "core::cmp::", "core::ops::"];
const ARITHMETIC: [&str; 6] =
    ["wrapping_", "checked_", "unchecked_", "saturating_", "overflowing_", "rotate_"];
const MODULES: [&str; 6] = [
    "core::hint::",
    "core::ptr::non_null::",
    "<core::ptr::non_null::",
    "<*mut ",
    "<*const ",
    "<T as core::convert::",
];

/// Whether a shown name, such as `<u32 as core::convert::From>::from` or `mylib::likely`, is one.
/// A library may give a primitive operators too, and those can be all of its work.
pub fn is_trivial(name: &str, is_in_std: bool) -> bool {
    let Some((owner, function)) = name.rsplit_once("::") else { return false };
    let owner = owner.trim_start_matches(['<', '&']).trim_end_matches('>');
    let (of_type, of_trait) = owner.split_once(" as ").unwrap_or((owner, ""));
    let starts = |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
    let is_operator = starts(of_trait, &OPERATORS) || starts(function, &ARITHMETIC);
    let is_primitive = PRIMITIVES.contains(&of_type) && is_operator && !function.ends_with("pow");
    // A method may be called `likely` too, and a type's name starts with a capital.
    let is_free =
        owner.rsplit("::").next().is_some_and(|last| !last.starts_with(char::is_uppercase));
    is_in_std && (is_primitive || starts(name, &MODULES)) || is_free && HINTS.contains(&function)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_and_hints_are_trivial_and_real_work_is_not() {
        for name in [
            "<u32 as core::convert::From>::from",
            "<i32 as core::cmp::PartialOrd>::lt",
            "<u64>::wrapping_mul",
            "<*mut T>::add",
            "hashbrown::util::likely",
            "core::intrinsics::unlikely",
        ] {
            assert!(is_trivial(name, true), "{name}");
        }
        for name in [
            "<alloc::string::String as core::convert::From>::from",
            "<u64 as core::fmt::Display>::fmt",
            "<u64>::checked_pow",
            "<f64>::sqrt",
            "mylib::Guess::likely",
            "memcpy",
        ] {
            assert!(!is_trivial(name, true), "{name}");
        }
        assert!(!is_trivial("<f64 as core::ops::arith::Mul>::mul", false));
        assert!(is_trivial("mylib::likely", false));
    }
}

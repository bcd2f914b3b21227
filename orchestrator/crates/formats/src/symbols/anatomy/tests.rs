use super::*;

/// `small` takes 1 byte for its entry, 1 for its length, 1 for its locals and 1 for `end`.
const MODULE: &str = r#"(module
    (import "host" "f" (func))
    (memory 1)
    (func $small)
    (func $caller (export "main") call $small call $small i32.const 1 drop)
    (data (i32.const 16) "0123456789")
    (@custom "kept" "abc")
    (@custom ".debug_str" "only for debuggers"))"#;

fn unstripped(bytes: Vec<u8>) -> Unstripped {
    bytes.into()
}

fn bytes_of(Anatomy { profile, .. }: &Anatomy, name: &str) -> i64 {
    let is_named =
        |stack| profile.frames(stack).any(|it| profile.function(it.function).name == name);
    let own = profile.weighted_stacks(&Metric::SIZE).filter(|(stack, _)| is_named(*stack));
    own.map(|(_, bytes)| bytes).reduce(|a, b| a + b).expect(name)
}

#[track_caller]
fn assert_adds_up(anatomy: &Anatomy) {
    let bytes = anatomy.shipped.len() as u64;
    assert_eq!(anatomy.sections.iter().map(|(_, bytes)| bytes).sum::<u64>(), bytes);
    assert_eq!(anatomy.profile.total(&Metric::SIZE), Some(bytes as i64));
}

#[test]
fn each_byte_of_a_module_has_one_owner() {
    let anatomy = unstripped(wat::parse_str(MODULE).unwrap()).anatomy(None).unwrap();
    assert_adds_up(&anatomy);
    // The data section has 3 bytes for its id, length and count, and 5 for the segment's place and length.
    assert_eq!(["small", "caller", names::DATA].map(|it| bytes_of(&anatomy, it)), [4, 11, 18]);
    let callees = anatomy.calls.iter().map(|(_, callee)| &anatomy.profile.function(*callee).name);
    assert_eq!(Vec::from_iter(callees), ["small", "small"]);
}

#[test]
fn what_ships_is_the_module_without_names_and_debug_info() {
    let plain =
        MODULE.replace("call $small", "call 1").replace("$small", "").replace("$caller", "");
    let plain = plain.replace(r#"(@custom ".debug_str" "only for debuggers")"#, "");
    let plain = wat::parse_str(plain).unwrap();
    assert_eq!(unstripped(wat::parse_str(MODULE).unwrap()).shipped().unwrap(), plain);
    let again = unstripped(plain.clone()).anatomy(None).unwrap();
    assert!(again.shipped == plain && !again.has_names);
}

#[test]
fn a_module_that_is_cut_short_anywhere_is_refused_or_still_adds_up() {
    let module = wat::parse_str(MODULE).unwrap();
    let cut = (0..module.len()).map(|length| unstripped(module[..length].to_vec()).anatomy(None));
    let whole = Vec::from_iter(cut.flatten());
    assert!(whole.len() < module.len() / 4);
    whole.iter().for_each(assert_adds_up);
}

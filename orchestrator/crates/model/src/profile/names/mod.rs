//! Function names: one spelling for each function, whatever the mangling, back end or build.

mod dialects;
mod moonbit;
mod rust_path;
mod short;
mod trivia;

pub use dialects::{is_marked_inlined, source_line};
pub use short::{last_two_parts, without_paths_in_brackets};
pub use trivia::is_trivial;

use super::Function;

/// Time in the kernel: a leaf under its caller, or alone where the sampler may not see there.
pub const KERNEL: &str = "[kernel]";
/// Time that the sampler missed.
pub const LOST: &str = "[lost]";
/// The whole of a run that has no sample.
pub const NOT_SAMPLED: &str = "[not sampled]";
/// The names of the one-frame stacks that stand for time without samples.
pub const UNSEEN: [&str; 3] = [KERNEL, LOST, NOT_SAMPLED];
/// The frames that stand for unsampled time, which may belong to any function.
pub const WITHOUT_SAMPLES: [&str; 2] = [LOST, NOT_SAMPLED];
/// The root of a stack that could not be followed further.
pub const TRUNCATED: &str = "[truncated]";
/// The root of a stack whose outer frames were dropped to save space.
pub const PRUNED: &str = "[pruned]";
/// Marks where a function may be missing from a stack, since it left no frame.
pub const UNKNOWN_CALLER: &str = "[possible missing caller]";
/// The code that the kernel maps into each process, where it has no symbol of its own.
pub const VDSO: &str = "[vdso]";
/// In a profile of size: the root of all data, and the bytes that have no name.
pub const DATA: &str = "[data]";
pub const UNNAMED_DATA: &str = "[unnamed data]";
pub const OTHER_CODE: &str = "[unnamed code]";
pub const NAMES: &str = "[names and debug info]";
pub const TABLES: &str = "[headers and tables]";
/// In a component, the code that converts between its core modules and their imports and exports.
pub const ADAPTER: &str = "[adapter]";
/// The names under which stored captures hold work that an engine does itself, such as compiling.
pub const ENGINE_PATTERNS: [&str; 4] = ["[v8]", "[v8 *", "[engine]", "[engine *"];
/// Joins the names of identical functions that the optimizer merged into one.
pub const ALIAS_SEPARATOR: &str = " | ";

/// A JavaScript function without a name.
pub const ANONYMOUS: &str = "(anonymous)";

/// Parts of a name that only Rust has. The last three are from its debug info on Windows.
const RUST_MARKS: [&str; 6] =
    ["::<", "::{{closure}}", "::{closure#", "::{{impl}}", "::impl$", "::closure$"];

/// Starts the name of the wrapper through which JavaScript calls a package's function.
pub const EXPORT_PREFIX: &str = "[export ";
const MODULE_MARK: &str = " [module ";
const THREAD_PREFIX: &str = "[thread";
const HOST_PREFIX: &str = "[host";
const UNKNOWN_PREFIX: &str = "[unknown";
const UNNAMED_WASM_PREFIX: &str = "wasm-function[";

/// Names what the wasm runtime does on the guest's behalf, such as `memory.copy`.
pub fn host(operation: Option<&str>) -> String {
    operation.map_or(format!("{HOST_PREFIX}]"), |operation| format!("{HOST_PREFIX} {operation}]"))
}

/// Adds the module to a function's name, to tell a component's core modules apart.
pub fn in_module(name: &str, module: &str) -> String {
    format!("{name}{MODULE_MARK}{module}]")
}

pub fn without_module(name: &str) -> &str {
    name.rsplit_once(MODULE_MARK).filter(|_| name.ends_with(']')).map_or(name, |(name, _)| name)
}

pub fn is_host(name: &str) -> bool {
    name.starts_with(HOST_PREFIX)
}

/// Names a frame that stands for a thread or a process, without ids that change between runs.
pub fn thread(name: &str) -> String {
    if name.is_empty() { format!("{THREAD_PREFIX}]") } else { format!("{THREAD_PREFIX} {name}]") }
}

/// Names native code that has no symbol.
pub fn unknown(file: Option<&str>) -> String {
    match file {
        Some(VDSO) => VDSO.to_owned(),
        Some(file) => format!("{UNKNOWN_PREFIX} in {file}]"),
        None => format!("{UNKNOWN_PREFIX}]"),
    }
}

pub fn unnamed_wasm_function(index: u32) -> String {
    format!("{UNNAMED_WASM_PREFIX}{index}]")
}

pub fn is_unknown(name: &str) -> bool {
    let name = dialects::undecorated(name);
    dialects::is_address(&name)
        || name.starts_with(UNKNOWN_PREFIX)
        || name.starts_with(UNNAMED_WASM_PREFIX)
}

pub fn is_rust_symbol(symbol: &str) -> bool {
    rustc_demangle::try_demangle(symbol).is_ok()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Generics {
    #[default]
    Drop,
    Keep,
}

/// The name under which a function is shown.
pub fn display(function: &Function, generics: Generics) -> String {
    let (name, module) = function.name.split_at(without_module(&function.name).len());
    if module.is_empty() {
        return display_alone(function, generics);
    }
    display_alone(&Function { name: name.to_owned(), ..function.clone() }, generics) + module
}

fn display_alone(function: &Function, generics: Generics) -> String {
    if let Some(file) = function
        .file
        .rsplit('/')
        .next()
        .filter(|file| function.name == ANONYMOUS && !file.is_empty())
    {
        return format!("{ANONYMOUS} {file}:{}", function.start_line);
    }
    if function.name.starts_with(EXPORT_PREFIX) {
        return function.name.clone();
    }
    if function.system_name.starts_with(THREAD_PREFIX) {
        return function.system_name.clone();
    }
    // Other tools put all sorts in `system_name`; only a Rust symbol says more than `name` does.
    let has_symbol = function.system_name.split(ALIAS_SEPARATOR).all(is_rust_symbol);
    let source = if has_symbol { &function.system_name } else { &function.name };
    let in_rust_file = function.file.ends_with(".rs");
    let shown = |name| clean(&dialects::undecorated(name), in_rust_file, generics);
    let mut aliases: Vec<String> = source.split(ALIAS_SEPARATOR).map(shown).collect();
    if has_symbol {
        aliases.sort_unstable();
        aliases.dedup();
    }
    aliases.join(ALIAS_SEPARATOR)
}

/// The paths that tie a shown name to a crate: its own, or its self type's and its trait's.
pub fn anchors(name: &str) -> impl Iterator<Item = &str> {
    without_module(name).split(ALIAS_SEPARATOR).flat_map(rust_path::anchors)
}

/// Whether `path` is `module` or lies inside it, as Rust or as Go spells that.
pub fn is_within(path: &str, module: &str) -> bool {
    path.strip_prefix(module)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with("::") || rest.starts_with('.'))
}

/// The crate at the start of a path.
pub fn crate_of(path: &str) -> Option<&str> {
    let (first, _) = path.split_once("::")?;
    rust_path::is_identifier(first).then_some(first)
}

fn clean(name: &str, in_rust_file: bool, generics: Generics) -> String {
    if let Ok(demangled) = rustc_demangle::try_demangle(name) {
        // The alternate form leaves out hashes.
        let text = format!("{demangled:#}");
        let path = rust_path::normalize(without_suffixes(&text), generics);
        if generics == Generics::Drop && is_provided_method(name) {
            return rust_path::without_self_type(&path);
        }
        return path;
    }
    if let Some(demangled) = demangle_cpp(name).or_else(|| moonbit::demangle(name)) {
        return demangled;
    }
    if let Some(symbol) = remangled(name) {
        return clean(&symbol, in_rust_file, generics);
    }
    if let Some(path) = without_crate_ids(name) {
        return clean(&path, true, generics);
    }
    let bare = without_suffixes(name);
    let unhashed = without_hash(bare);
    let looks_like_rust = in_rust_file
        || unhashed.len() < bare.len()
        || name.starts_with('<') && name.contains(">::")
        || RUST_MARKS.iter().any(|mark| name.contains(mark));
    if !looks_like_rust {
        return name.to_owned();
    }
    // Folded stacks spell `[u8; 32]` as `[u8: 32]`. No Rust path has a colon before a space.
    let path = if unhashed.contains('[') { &unhashed.replace(": ", "; ") } else { unhashed };
    rust_path::normalize(path, generics)
}

/// perf demangles a legacy Rust symbol as C++, which leaves its escapes: `_$LT$T$GT$::f`.
fn remangled(name: &str) -> Option<String> {
    let has_escapes = ["$LT$", "$u7b$", "$u20$", "$RF$"].iter().any(|escape| name.contains(escape));
    let parts = has_escapes.then(|| without_suffixes(name).split("::"))?;
    let symbol = format!("_ZN{}E", String::from_iter(parts.map(|p| format!("{}{p}", p.len()))));
    is_rust_symbol(&symbol).then_some(symbol)
}

fn demangle_cpp(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_Z") && !symbol.starts_with("__Z") {
        return None;
    }
    cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok()
}

/// wasm-bindgen demangles a v0 symbol with each crate's id left in: `core[c5930c85a12de822]::fmt`.
fn without_crate_ids(name: &str) -> Option<String> {
    let is_id = |text: &str| {
        (12..=16).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let mut parts = name.split('[');
    let mut path = parts.next()?.to_owned();
    for part in parts {
        match part.split_once("]::").filter(|(id, _)| is_id(id)) {
            Some((_, rest)) => path.extend(["::", rest]),
            None => path.extend(["[", part]),
        }
    }
    (path.len() < name.len()).then_some(path)
}

/// Drops what LLVM appends to tell copies apart: `.llvm.123`, `.45`, `.cold`.
fn without_suffixes(mut name: &str) -> &str {
    while let Some((rest, suffix)) = name.rsplit_once('.') {
        let numeric = !suffix.is_empty() && suffix.bytes().all(|byte| byte.is_ascii_digit());
        if !numeric && !["llvm", "cold", "specialized"].contains(&suffix) {
            break;
        }
        name = rest;
    }
    name
}

fn without_hash(name: &str) -> &str {
    match name.rsplit_once("::h") {
        Some((path, hash)) if hash.len() == 16 && hash.bytes().all(|b| b.is_ascii_hexdigit()) => {
            path
        }
        _ => name,
    }
}

/// v0 prints a trait's default method as `<Type as Trait>::method`, like a method of the type's
/// own impl; legacy mangling calls it `Trait::method`. The symbol's innermost path tells which.
fn is_provided_method(symbol: &str) -> bool {
    let Some(mut rest) = symbol.strip_prefix("_R").map(str::as_bytes) else { return false };
    loop {
        rest = match rest {
            [b'I', rest @ ..] | [b'N', _, rest @ ..] => rest,
            _ => return rest.starts_with(b"Y"),
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shown(name: &str) -> String {
        display(&Function::named(name), Generics::Drop)
    }

    #[test]
    fn both_manglings_spellings_become_one() {
        for (expected, spellings) in [
            ("m::P::new", &["m::P<T>::new::h0123456789abcdef", "<m::P<u8>>::new"][..]),
            ("m::P::new", &["m::other::<impl m::P>::new", "m::P::new::h0123456789abcdef.llvm.99"]),
            ("m::f::{closure}", &["m::f::{{closure}}", "m::f::<u8, fn() -> u8>::{closure#3}"]),
            (
                "<m::A as core::fmt::Display>::fmt",
                &["m::x::<impl core::fmt::Display for m::A<T>>::fmt"],
            ),
            ("<[u8; 32] as m::Enc>::put", &["<[u8; 32] as m::Enc<u8>>::put::<m::W>"]),
            ("<(u8, &mut m::A) as m::T>::f", &["<(u8,&'a mut m::A<'a>) as m::T>::f"]),
            ("<dyn m::T + core::Send>::f", &["<dyn m::T<Item = u8>+core::Send>::f"]),
            ("<[T]>::iter", &["core::slice::<impl [T]>::iter", "<[m::A]>::iter"]),
            ("<str>::find", &["core::str::<impl str>::find", "<str>::find::<char>"]),
            (
                "<<m::A as s::De>::de::V as s::Visitor>::visit",
                &["<m::_::<impl s::De for m::A>::de::V<T> as s::Visitor>::visit"],
            ),
        ] {
            for spelling in spellings {
                assert_eq!(shown(spelling), expected, "from {spelling}");
            }
        }
    }

    #[test]
    fn symbols_are_demangled() {
        assert_eq!(shown("_ZN1m1f17h0123456789abcdefE.llvm.1234"), "m::f");
        assert_eq!(shown("_ZN1m1f17h0123456789abcdefE.17"), "m::f");
        assert_eq!(shown("_RINvCs123_1m1fhE"), "m::f");
        assert_eq!(display(&Function::named("_RINvCs123_1m1fhE"), Generics::Keep), "m::f::<u8>");
        assert_eq!(shown("_$LT$u8$u20$as$u20$m..T$GT$::f::h0123456789abcdef"), "<u8 as m::T>::f");
        assert_eq!(shown("_ZN5space3fooEi"), "space::foo(int)");
    }

    #[test]
    fn a_provided_method_is_named_after_its_trait() {
        assert_eq!(shown("_RNvYNtC1m1PNtC4core8Iterator5count"), "core::Iterator::count");
        assert_eq!(
            shown("_RNvXC1mNtC1m1PNtC4core8Iterator4next"),
            "<m::P as core::Iterator>::next"
        );
    }

    #[test]
    fn other_languages_pass_through() {
        for name in ["std::vector<int>::push_back", "main.(*T).run.1", "<module>", "a | b"] {
            assert_eq!(shown(name), name);
        }
    }

    #[test]
    fn anonymous_functions_are_told_apart_by_place_and_go_has_packages() {
        let function =
            Function { file: "/app/n.js".to_owned(), start_line: 3, ..Function::named(ANONYMOUS) };
        assert_eq!(display(&function, Generics::Drop), "(anonymous) n.js:3");
        assert!(
            is_within("compress/flate.NewWriter", "compress/flate")
                && !is_within("mainly.f", "main")
        );
    }

    #[test]
    fn anchors_skip_references_and_generic_arguments() {
        let anchors = |name| anchors(name).collect::<Vec<_>>();
        assert_eq!(anchors("<&mut m::A as core::Write>::f"), ["m::A", "core::Write"]);
        assert_eq!(anchors("<[m::A] as alloc::ToOwned>::f"), ["[m::A]", "alloc::ToOwned"]);
        assert_eq!(anchors("m::a | n::b"), ["m::a", "n::b"]);
    }

    proptest! {
        #![proptest_config(crate::seeded_proptest!(2000))]
        #[test]
        fn no_name_panics(name in r"(<|>|::|impl | as | for |\[|\]|\(|\)|&|dyn |'|é|\{|\}|a|;|,|\+|-){0,24}") {
            let function = Function { file: "a.rs".to_owned(), ..Function::named(&name) };
            let shown = display(&function, Generics::Drop);
            prop_assert!(anchors(&shown).all(|anchor| shown.contains(anchor)));
        }
    }
}

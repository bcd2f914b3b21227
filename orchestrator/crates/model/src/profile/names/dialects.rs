//! Takes off what stack collapsers and JIT compilers add to a function's name.

use std::borrow::Cow;

use super::{ANONYMOUS, unknown};

/// The suffixes of kernel, JIT-compiled, inlined and waker frames, and of async-profiler's two Java
/// tiers.
const ANNOTATIONS: [&str; 6] = ["_[k]", "_[j]", INLINED, "_[w]", "_[0]", "_[1]"];
const INLINED: &str = "_[i]";

/// What V8 puts before a function in a perf map.
const V8_KINDS: [&str; 6] =
    ["JS:", "Function:", "LazyCompile:", "InterpretedFunction:", "Script:", "Eval:"];
const V8_WASM_TIERS: [&str; 2] = ["-turbofan", "-liftoff"];

/// The function's own name, which may still be mangled.
pub fn undecorated(frame: &str) -> Cow<'_, str> {
    let name = without_offset(without_annotations(frame));
    if let Some(function) = v8_function(name) {
        return function;
    }
    if let Some(function) = wasmtime_function(name) {
        return function;
    }
    let (module, name) = split_module(name);
    if let Some(file) = file_without_symbol(module, name) {
        return unknown(Some(file).filter(|file| !file.is_empty())).into();
    }
    // Chrome spells a wasm function as the text format does.
    let name = name.strip_prefix('$').filter(|name| is_rust(name)).unwrap_or(name);
    split_source_line(name).map_or(name, |(function, _, _)| function).into()
}

/// The file and line that a frame's text ends in.
pub fn source_line(frame: &str) -> Option<(&str, u32)> {
    split_source_line(without_annotations(frame)).map(|(_, file, line)| (file, line))
}

pub fn is_marked_inlined(frame: &str) -> bool {
    frame[without_annotations(frame).len()..].contains(INLINED)
}

fn is_rust(name: &str) -> bool {
    name.contains("::") || super::is_rust_symbol(name)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `difffolded --strip-hex` leaves `0x...` of an address.
pub fn is_address(text: &str) -> bool {
    text.strip_prefix("0x").is_some_and(|hex| hex == "..." || u64::from_str_radix(hex, 16).is_ok())
}

fn without_annotations(mut name: &str) -> &str {
    while let Some(rest) = ANNOTATIONS.iter().find_map(|mark| name.strip_suffix(mark)) {
        name = rest;
    }
    name
}

/// Removes an offset: `f+0x2c` from DTrace and SystemTap, or `f+44` from bpftrace.
fn without_offset(name: &str) -> &str {
    match name.rsplit_once('+') {
        Some((function, offset)) if is_address(offset) => function,
        Some((function, offset)) if is_number(offset) && !function.contains(' ') => function,
        _ => name,
    }
}

/// Splits ``module`function`` from DTrace, sample and VTune, and `module.dll!function` on Windows.
fn split_module(name: &str) -> (&str, &str) {
    if let Some((module, function)) = name.split_once('`') {
        // .NET has ``List`1``, and MSVC ``a::`anonymous namespace'``.
        let is_arity = function.starts_with(|c: char| c.is_ascii_digit()) && !is_address(function);
        if !is_arity && !module.is_empty() && !module.contains([':', '<', '(']) {
            return (module, function);
        }
    }
    if let Some((module, function)) = name.split_once('!') {
        let lowercase = module.to_ascii_lowercase();
        if [".dll", ".exe", ".sys"].iter().any(|extension| lowercase.ends_with(extension)) {
            return (module, function);
        }
    }
    ("", name)
}

/// For a frame that had only an address, returns the file that it lay in, or "" if that is unknown.
fn file_without_symbol<'a>(module: &'a str, name: &'a str) -> Option<&'a str> {
    if name.strip_prefix("func@").is_some_and(is_address) || !module.is_empty() && is_address(name)
    {
        return Some(module);
    }
    // stackcollapse-perf writes `[file]`, or with --addrs `[file <address>]`.
    let inside = name.strip_prefix('[')?.strip_suffix(']')?;
    let file = inside.split_once(" <").map_or(inside, |(file, _)| file);
    if file == "unknown" {
        return Some("");
    }
    let is_file =
        file.starts_with('[') || [".so", ".map", "vmlinux"].iter().any(|part| file.contains(part));
    (is_file && !file.contains(' ')).then_some(file)
}

/// Splits off a source line: `f (a.py:7)` from py-spy, `f - a.rb:7` from rbspy, and
/// `m::f:src/a.rs:7` from tracing-flame and `stackcollapse-perf --context`.
fn split_source_line(name: &str) -> Option<(&str, &str, u32)> {
    if let Some(found) = split_python_file_first(name) {
        return Some(found);
    }
    let in_parentheses = name.strip_suffix(')');
    let (rest, line) = in_parentheses.unwrap_or(name).rsplit_once(':')?;
    let line = line.parse().ok()?;
    let (function, file) = if in_parentheses.is_some() {
        rest.split_once(" (")?
    } else if let Some(parts) = rest.split_once(" - ").filter(|_| !rest.ends_with(".rs")) {
        parts
    } else {
        split_before_path(rest)?
    };
    (!function.is_empty() && file.contains(['.', '<'])).then_some((function, file, line))
}

/// Splits `a.py:f:7` from pyflame and Austin, and `a.py:7:f` from stackcollapse-faulthandler.
fn split_python_file_first(name: &str) -> Option<(&str, &str, u32)> {
    let (rest, last) = name.rsplit_once(':')?;
    let (file, middle) = rest.rsplit_once(':')?;
    if !file.ends_with(".py") && !file.starts_with("<frozen ") && file != "<string>" {
        return None;
    }
    let (function, line) = if is_number(last) { (middle, last) } else { (last, middle) };
    Some((function, file, line.parse().ok()?))
}

/// Splits at the last `:` that is neither half of `::` nor a Windows drive's.
fn split_before_path(text: &str) -> Option<(&str, &str)> {
    let (mut function, mut file) = text.rsplit_once(':')?;
    if file.starts_with(['\\', '/'])
        && let Some((earlier, drive)) = function.rsplit_once(':')
        && matches!(drive.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z'])
        && !earlier.ends_with(':')
    {
        (function, file) = (earlier, &text[earlier.len() + 1..]);
    }
    (!function.ends_with(':')).then_some((function, file))
}

/// Reads V8's names: `JS:name-INDEX-TIER` for wasm, and `JS:*name script:line:column` for
/// JavaScript, where the mark is the tier. All tiers of a function get one name.
fn v8_function(name: &str) -> Option<Cow<'_, str>> {
    let code = V8_KINDS.iter().find_map(|kind| name.strip_prefix(kind))?;
    if code.starts_with(':') {
        return None;
    }
    if let Some(indexed) = V8_WASM_TIERS.iter().find_map(|tier| code.strip_suffix(tier)) {
        let split = indexed.rsplit_once('-').filter(|(_, index)| is_number(index));
        let function = split.map_or(indexed, |(function, _)| function);
        return Some(function.strip_prefix('$').unwrap_or(function).into());
    }
    let code = code.trim_start_matches(['*', '~', '^', '+', '\'']);
    let (function, place) = code.rsplit_once(' ').unwrap_or((code, ""));
    // A script's path may hold spaces, and so may a getter's name.
    let path_start = [" /", " file:"].iter().filter_map(|start| code.find(start)).min();
    let function = path_start.map_or(function, |start| &code[..start]);
    if !function.is_empty() {
        return Some(function.into());
    }
    let script = place.rsplit('/').next().unwrap_or(place);
    let without_column = script.rsplit_once(':').map(|(rest, _)| rest);
    let place = without_column.filter(|rest| rest.rsplit(':').next().is_some_and(is_number));
    Some(format!("{ANONYMOUS} {}", place.unwrap_or(script)).into())
}

/// Reads wasmtime's names: `wasm[MODULE]::function[INDEX]`, then `::name` if the module has names.
fn wasmtime_function(name: &str) -> Option<Cow<'_, str>> {
    let (_, rest) = name.strip_prefix("wasm[")?.split_once("]::function[")?;
    let (index, rest) = rest.split_once(']')?;
    Some(match rest.strip_prefix("::") {
        Some(function) => function.into(),
        None => super::unnamed_wasm_function(index.parse().ok()?).into(),
    })
}

#[cfg(test)]
mod tests {
    use crate::profile::Function;
    use crate::profile::names::{Generics, display, is_unknown};

    fn shown(name: &str) -> String {
        display(&Function::named(name), Generics::Drop)
    }

    #[test]
    fn every_tools_spelling_of_a_rust_function_is_one_name() {
        for spelling in [
            "m::f_[j]",
            "m::f_[i]_[k]",
            "app`m::f",
            "my app.exe`m::f+0x2c7",
            "app`_ZN1m1f17h0123456789abcdefE+0x1",
            "app.EXE!m::f",
            "m::f+61",
            "m::f:src/lib.rs:10",
            r"m::f:C:\my code\lib.rs:10",
            "m::f:/a - b/lib.rs:10",
            "m::f (lib.rs:10)",
            "JS:_ZN1m1f17h0123456789abcdefE-12-turbofan",
            "JS:m::f::h0123456789abcdef-0-liftoff_[j]",
            "Function:$m::f-3-turbofan",
            "$m::f::h0123456789abcdef",
            "$_RINvCs123_1m1fhE",
            "wasm[0]::function[7]::_ZN1m1f17h0123456789abcdefE",
            "wasm[0]::function[7]::m::f",
        ] {
            assert_eq!(shown(spelling), "m::f", "from {spelling}");
        }
        assert_eq!(shown("<[[u8: 4]: 8] as m::T>::f"), "<[[u8; 4]; 8] as m::T>::f");
        assert_eq!(shown("a.exe`m::{{impl}}::f<u8,u8>"), "m::{impl}::f");
    }

    #[test]
    fn other_languages_lose_tiers_and_lines() {
        for (spelling, expected) in [
            ("JS:*parse /my app/a.js:1:20", "parse"),
            ("LazyCompile:~get size node:internal/a:3:4", "get size"),
            ("JS:^ /app/a.js:7:20", "(anonymous) a.js:7"),
            ("<module> (a.py:36)", "<module>"),
            ("/app/a.py:<module>:36", "<module>"),
            ("a.py:36:parse", "parse"),
            ("block in each - lib/a.rb:3", "block in each"),
            ("libc.so.1`_lwp_start+0x5", "_lwp_start"),
            ("__fget_light_[k]", "__fget_light"),
        ] {
            assert_eq!(shown(spelling), expected);
        }
    }

    #[test]
    fn what_only_looks_decorated_stays() {
        for name in [
            "System.List`1.Add(!0)",
            "a::`anonymous namespace'::f",
            "operator+",
            "JS::Call",
            "$apply",
            "_start",
            "Lib.CAF:main1",
            "org/a/B:.run",
            "-[NSView draw:]",
            "[host memory.copy]",
            "[unknown in libc.so.6]",
            "(anonymous) a.js:7",
        ] {
            assert_eq!(shown(name), name);
        }
    }

    #[test]
    fn an_address_in_any_dialect_is_unknown_code() {
        for (spelling, expected) in [
            ("unix`0xfffffffffb8001d6", "[unknown in unix]"),
            ("ntdll.dll`func@0x180019140", "[unknown in ntdll.dll]"),
            ("[libjvm.so <7f10>]", "[unknown in libjvm.so]"),
            ("[unknown <40>]", "[unknown]"),
            ("JS:wasm-function[3]-3-liftoff", "wasm-function[3]"),
            ("wasm[0]::function[3]", "wasm-function[3]"),
        ] {
            assert_eq!(shown(spelling), expected);
            assert!(is_unknown(spelling), "{spelling}");
        }
    }
}

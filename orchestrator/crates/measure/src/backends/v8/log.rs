//! Reads the log of `--prof`: ticks, each a stack of addresses, and the code that lay there then.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::ops::Range;
use std::rc::Rc;

use super::listing::address;

/// host.mjs has functions of this name compiled at moments that it knows by its own clock.
const CLOCK_MARK: &str = "twinprofClockMark ";
/// V8 follows a stack no further.
const MAX_FRAMES: usize = 255;

#[derive(Default)]
pub struct Log {
    pub ticks: Vec<Tick>,
    pub clock_marks_ns: Vec<u64>,
}

pub struct Tick {
    /// The tick's time by the log's own clock.
    pub at_ns: u64,
    pub state: State,
    /// The instruction that was running, and then return addresses.
    pub frames: Vec<(u64, Owner)>,
    pub truncated: bool,
    /// Whether V8 had no room for the ticks just before this one.
    pub follows_a_loss: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Running,
    CollectingGarbage,
    Compiling,
    Waiting,
}

/// What an address was part of.
#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    /// A wasm function, or a JavaScript function whose name ends in its source location.
    Function(Rc<str>),
    Builtin(Rc<str>),
    Interpreter,
    RegExp,
    /// The C++ of V8, Node or the system.
    Library,
    Unknown,
}

impl Log {
    pub fn lost_share(&self) -> f64 {
        let gaps =
            self.ticks.windows(2).map(|two| (two[1].at_ns.saturating_sub(two[0].at_ns), &two[1]));
        let total: u64 = gaps.clone().map(|(ns, _)| ns).sum();
        let lost: u64 = gaps.filter(|(_, tick)| tick.follows_a_loss).map(|(ns, _)| ns).sum();
        lost as f64 / total.max(1) as f64
    }
}

/// Parses the log, and skips lines that are not as expected.
pub fn read(text: impl BufRead) -> Log {
    let mut reader = Reader::default();
    for line in text.split(b'\n').map_while(Result::ok) {
        reader.read_line(&String::from_utf8_lossy(&line));
    }
    reader.log
}

#[derive(Default)]
struct Reader {
    log: Log,
    /// The size and owner of each piece of code, keyed by its start address.
    code: BTreeMap<u64, (u64, Owner)>,
    libraries: Vec<Range<u64>>,
}

impl Reader {
    fn read_line(&mut self, line: &str) -> Option<()> {
        let (event, rest) = line.split_once(',')?;
        let fields = || Vec::from_iter(rest.split(','));
        match event {
            "shared-library" => {
                let [_, start, end, ..] = fields()[..] else { return None };
                self.libraries.push(address(start)?..address(end)?);
            }
            "code-creation" => {
                let [kind, _, time, start, size, name, ..] = fields()[..] else { return None };
                if name.starts_with(CLOCK_MARK) {
                    self.log.clock_marks_ns.push(nanoseconds(time)?);
                }
                let owner = match kind {
                    "Builtin" => Owner::Builtin(name.into()),
                    "BytecodeHandler" => Owner::Interpreter,
                    "RegExp" => Owner::RegExp,
                    _ => Owner::Function(unescape(name).into()),
                };
                self.add_code(address(start)?, size.parse().ok()?, owner);
            }
            "code-move" => {
                let [from, to] = fields()[..] else { return None };
                let (size, owner) = self.code.remove(&address(from)?)?;
                self.add_code(address(to)?, size, owner);
            }
            "tick" => {
                let [running, time, _, _, state, ref callers @ ..] = fields()[..] else {
                    return None;
                };
                let follows_a_loss = callers.contains(&"overflow");
                let callers = callers.iter().filter_map(|caller| address(caller));
                let addresses = [address(running)?].into_iter().chain(callers);
                let frames = Vec::from_iter(addresses.map(|at| (at, self.owner(at))));
                let (at_ns, truncated) = (nanoseconds(time)?, frames.len() > MAX_FRAMES);
                self.log.ticks.push(Tick {
                    at_ns,
                    state: state_of(state),
                    frames,
                    truncated,
                    follows_a_loss,
                });
            }
            _ => {}
        }
        Some(())
    }

    /// Records code and drops any that it overlaps, since the log does not say when code is freed.
    fn add_code(&mut self, start: u64, size: u64, owner: Owner) {
        while let Some((&old, (old_size, _))) =
            self.code.range(..start.saturating_add(size)).next_back()
            && old.saturating_add(*old_size) > start
        {
            self.code.remove(&old);
        }
        self.code.insert(start, (size, owner));
    }

    fn owner(&self, at: u64) -> Owner {
        match self.code.range(..=at).next_back() {
            Some((start, (size, owner))) if at - start < *size => owner.clone(),
            _ if self.libraries.iter().any(|library| library.contains(&at)) => Owner::Library,
            _ => Owner::Unknown,
        }
    }
}

fn nanoseconds(microseconds: &str) -> Option<u64> {
    microseconds.parse::<u64>().ok()?.checked_mul(1000)
}

/// Decodes a number of `v8::StateTag`.
fn state_of(number: &str) -> State {
    match number {
        "1" => State::CollectingGarbage,
        "2" | "3" | "4" => State::Compiling,
        "7" | "8" | "9" => State::Waiting,
        _ => State::Running,
    }
}

/// Undoes the log's JavaScript-style escapes of commas, backslashes and all but printable ASCII.
fn unescape(name: &str) -> String {
    let (mut units, mut rest) = (Vec::new(), name);
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let digits = if escape.starts_with('u') { 4 } else { 2 };
        let unit = escape.get(1..=digits).and_then(|digits| u16::from_str_radix(digits, 16).ok());
        match unit.filter(|_| escape.starts_with(['x', 'u'])) {
            Some(unit) => {
                units.push(unit);
                rest = &escape[1 + digits..];
            }
            None => {
                units.push(b'\\'.into());
                rest = escape.strip_prefix('\\').unwrap_or(escape);
            }
        }
    }
    units.extend(rest.encode_utf16());
    String::from_utf16_lossy(&units)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_is_named_by_the_code_that_lay_there_at_its_time() {
        let log = read(
            &br"shared-library,/bin/node,0x9000,0xa000,0
code-creation,JS,10,5,0x100,16,gr\xf6\xdfe\x2C\u4e00 file:///a.mjs:2:11,0x1,~
tick,0x9001,10,0,0x0,0,0x108
code-move,0x100,0x200
code-creation,Builtin,3,15,0xf8,32,JsonParse
tick,0x108,20,0,0x0,1,overflow,0x208,0x300
tick,0x1"[..],
        );
        let function = Owner::Function("größe,一 file:///a.mjs:2:11".into());
        let owners =
            |tick: &Tick| Vec::from_iter(tick.frames.iter().map(|(_, owner)| owner.clone()));
        let [first, second] = &log.ticks[..] else { panic!("a line cut short is no tick") };
        assert_eq!(owners(first), [Owner::Library, function.clone()]);
        assert_eq!(owners(second), [Owner::Builtin("JsonParse".into()), function, Owner::Unknown]);
        assert_eq!([first.follows_a_loss, second.follows_a_loss], [false, true]);
        assert_eq!((second.at_ns, second.state), (20_000, State::CollectingGarbage));
    }
}

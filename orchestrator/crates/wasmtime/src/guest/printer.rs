//! Prints for MoonBit, which sends its text one UTF-16 unit at a time.

use std::io::{self, BufWriter, Stdout, Write};

pub struct Printer {
    out: BufWriter<Stdout>,
    /// The first half of a pair that is being printed.
    high_surrogate: Option<u16>,
}

impl Printer {
    pub fn new() -> Self {
        Self { out: BufWriter::new(io::stdout()), high_surrogate: None }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    pub fn print(&mut self, code: u32) -> io::Result<()> {
        let character = match (self.high_surrogate.take(), code) {
            (_, 0xd800..0xdc00) => {
                self.high_surrogate = Some(code as u16);
                return Ok(());
            }
            (Some(high), 0xdc00..0xe000) => {
                char::decode_utf16([high, code as u16]).find_map(Result::ok)
            }
            _ => char::from_u32(code),
        };
        write!(self.out, "{}", character.unwrap_or(char::REPLACEMENT_CHARACTER))
    }
}

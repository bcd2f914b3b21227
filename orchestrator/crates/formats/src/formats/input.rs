//! A file's contents as a stream: unpacked, as UTF-8 if it is text, and of bounded size.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
use std::rc::Rc;

use anyhow::{Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::lines::{MAX_LINE_BYTES, check_length};

/// The head is long enough to tell the format by, past any comments.
const HEAD_BYTES: u64 = 1 << 20;
pub const MAX_BYTES_IN_MEMORY: u64 = 1 << 30;
/// The limit on the compression ratio. Profiles reach about 100, and a run of one byte 1,000.
const MAX_PACKING: u64 = 400;
const UNPACKED_FREELY: u64 = 64 << 20;
const GZIP_LAYERS: usize = 2;

pub struct Input<'a> {
    head: Cursor<Vec<u8>>,
    rest: Box<dyn Read + 'a>,
    was_packed: bool,
}

impl<'a> Input<'a> {
    pub fn open(source: impl Read + 'a) -> Result<Self> {
        // However many layers there are, each is measured against the file itself.
        let stored_bytes = Rc::new(Cell::new(0));
        let mut input = Self::new(Counted { source, bytes: Rc::clone(&stored_bytes) }, false)?;
        for _ in 0..GZIP_LAYERS {
            if input.head().starts_with(&[0x1f, 0x8b]) {
                let (decoder, stored_bytes) =
                    (MultiGzDecoder::new(input), Rc::clone(&stored_bytes));
                input = Self::new(Unpacked { decoder, stored_bytes, bytes: 0 }, true)?;
            }
        }
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0xef, 0xbb, 0xbf, ..] = input.head() {
            let was_packed = input.was_packed;
            input = Self::new(DecodeReaderBytesBuilder::new().build(input), was_packed)?;
        }
        Ok(input)
    }

    fn new(mut source: impl Read + 'a, was_packed: bool) -> io::Result<Self> {
        let mut head = Vec::new();
        source.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(Self { head: Cursor::new(head), rest: Box::new(source), was_packed })
    }

    /// Returns the start of the contents: the first megabyte or more, or all of a smaller file.
    pub fn head(&self) -> &[u8] {
        self.head.get_ref()
    }

    /// Extends the head to the end of its last line.
    pub fn complete_head(&mut self) -> Result<()> {
        let head = self.head.get_mut();
        if (head.len() as u64) < HEAD_BYTES {
            return Ok(());
        }
        let line_start = memchr::memrchr(b'\n', head).map_or(0, |newline| newline + 1);
        let number = memchr::memchr_iter(b'\n', head).count() as u64 + 1;
        let mut rest = BufReader::new(std::mem::replace(&mut self.rest, Box::new(io::empty())));
        rest.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', head)?;
        self.rest = Box::new(rest);
        check_length(&head[line_start..], number)
    }

    pub fn head_lines(&self) -> impl Iterator<Item = &[u8]> {
        self.head().split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end)
    }

    pub fn was_packed(&self) -> bool {
        self.was_packed
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        ensure_fits_in_memory(self.take(MAX_BYTES_IN_MEMORY + 1).read_to_end(&mut bytes)?)?;
        Ok(bytes)
    }
}

pub fn ensure_fits_in_memory(length: usize) -> Result<()> {
    ensure!(
        length as u64 <= MAX_BYTES_IN_MEMORY,
        "it holds more than the limit of 1 GiB for its format; record less"
    );
    Ok(())
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.head.read(buffer)? {
            0 => self.rest.read(buffer),
            length => Ok(length),
        }
    }
}

struct Counted<R> {
    source: R,
    bytes: Rc<Cell<u64>>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|length| self.bytes.update(|bytes| bytes + *length as u64))
    }
}

struct Unpacked<R> {
    decoder: MultiGzDecoder<R>,
    stored_bytes: Rc<Cell<u64>>,
    bytes: u64,
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer).map_err(|error| match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::InvalidData | ErrorKind::UnexpectedEof => {
                io::Error::other(format!(
                    "the gzip data is corrupt or cut short after {} unpacked bytes ({error}); copy or record \
                     it again",
                    self.bytes
                ))
            }
            _ => error,
        })?;
        self.bytes += length as u64;
        check_packing(self.bytes, self.stored_bytes.get(), "gunzip")?;
        Ok(length)
    }
}

/// Refuses a file that unpacks to too much. The error suggests the command `unpacker`.
pub fn check_packing(unpacked_bytes: u64, stored_bytes: u64, unpacker: &str) -> io::Result<()> {
    if unpacked_bytes <= UNPACKED_FREELY.max(stored_bytes * MAX_PACKING) {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "it unpacks to over 64 MiB and over {MAX_PACKING} times its size, which is the limit; if \
         it is a real profile, unpack it first with {unpacker}"
    )))
}

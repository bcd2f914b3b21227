//! Reads the text of `perf script` as a stream. Each event is a metric of its own.

mod syntax;

use std::io::Read;

use anyhow::Result;
use rustc_hash::FxHashMap;
use syntax::{FrameLine, Header, Loss};
use twinprof_model::profile::{CaveatKind, Frame, Function, LabelsId, LocationId, Profile, names};

use super::lines::each_line;
use super::lost::Lost;
use super::perf_data::event_metric;
use super::tally::{Amount, MetricId, Tally, ensure_shallow};

/// Whether the line is evidence of this format.
pub fn is_typical(line: &[u8]) -> bool {
    let is_clear = |frame: FrameLine| {
        frame.module.is_some() || line.starts_with(b"\t") || line.starts_with(b"    ")
    };
    syntax::header(line).is_some_and(|header| {
        header.event.is_some() || header.rest.is_empty() || syntax::frame(header.rest).is_some()
    }) || syntax::is_source_line(line)
        || syntax::frame(line).is_some_and(is_clear)
}

pub fn read(source: impl Read) -> Result<Profile> {
    let mut reader = Reader { after_blank: true, ..Reader::default() };
    let unread = each_line(source, |line, is_ended| reader.line(line, is_ended))?;
    reader.close_sample()?;
    let default = reader.tally.most_observed();
    reader.tally.add_lost(reader.lost.count())?;
    let mut profile = reader.tally.finish(default)?;
    profile.caveats.extend(unread);
    if reader.mentions_losses && reader.lost.count() == 0 {
        let message = "perf lost samples, and this text does not say how many, so its totals are \
                       too low. Read the perf.data itself, or use perf script --show-lost-events.";
        profile.caveats.push(CaveatKind::LostSamples.says(message));
    }
    Ok(profile)
}

#[derive(Default)]
struct Reader {
    tally: Tally,
    /// Each symbol as a frame, and as a location of its own.
    symbols: FxHashMap<Box<[u8]>, (Frame, LocationId)>,
    open: Option<OpenSample>,
    stack: Vec<LocationId>,
    /// Frames that wait for the function that they were inlined into.
    inlined: Vec<Frame>,
    after_blank: bool,
    /// Whether headers have a time, and whether they have an event. It is `None` before the first.
    header_fields: Option<[bool; 2]>,
    has_modules: bool,
    lost: Lost,
    mentions_losses: bool,
}

struct OpenSample {
    metric: MetricId,
    amount: Amount,
    labels: LabelsId,
    /// The text after the header's fields. It is read as a frame only if no frames follow.
    rest_of_header: Vec<u8>,
}

impl Reader {
    fn line(&mut self, line: &[u8], is_ended: bool) -> Result<bool> {
        if line.is_empty() || line.starts_with(b"#") || line == b"PERF_RECORD_FINISHED_ROUND" {
            self.after_blank |= line.is_empty();
            return Ok(true);
        }
        if let Some(loss) = syntax::loss(line) {
            self.mentions_losses = true;
            match loss {
                Loss::Records(count) => self.lost.records = self.lost.records.saturating_add(count),
                Loss::Samples(count) => self.lost.samples = self.lost.samples.saturating_add(count),
                Loss::Uncounted => {}
            }
            return Ok(true);
        }
        let after_blank = std::mem::take(&mut self.after_blank);
        if !after_blank && syntax::is_source_line(line) && syntax::header(line).is_none() {
            return Ok(true);
        }
        let header = (!line.starts_with(b"\t")).then(|| {
            syntax::header(line).or_else(|| syntax::bare_header(line).filter(|_| after_blank))
        });
        if let Some(header) = header.flatten() {
            // Mappings, forks and switches are no samples.
            let is_side_band = [header.rest, header.event.unwrap_or_default()]
                .iter()
                .any(|text| text.trim_ascii_start().starts_with(b"PERF_RECORD_"));
            // A header with fewer fields than the others was cut short, or is some other text.
            let fields = [header.has_time, header.event.is_some()];
            let is_whole = self
                .header_fields
                .is_none_or(|usual| (0..2).all(|field| fields[field] >= usual[field]));
            if is_side_band || !is_whole {
                self.close_sample()?;
                return Ok(is_side_band);
            }
            self.header_fields = Some(fields);
            self.open_sample(&header)?;
            return Ok(true);
        }
        // Where the others name a module, a frame without one is inlined, or was cut short.
        let frame = syntax::frame(line)
            .filter(|frame| frame.module.is_some() || !self.has_modules || is_ended);
        let Some(frame) = frame else {
            // Frames under a damaged header must not become the callers of the sample before.
            if after_blank {
                self.close_sample()?;
            }
            return Ok(false);
        };
        // Only the frames of a call chain start with a tab.
        if self.header_fields.is_none() && (after_blank || !line.starts_with(b"\t")) {
            self.open_sample(&Header::default())?;
        }
        if self.open.is_some() {
            self.add_frame(&frame)?;
        }
        Ok(self.open.is_some())
    }

    fn open_sample(&mut self, header: &Header) -> Result<()> {
        self.close_sample()?;
        let event = header.event.map(String::from_utf8_lossy);
        self.open = Some(OpenSample {
            metric: event_metric(&mut self.tally, event.as_deref(), header.period.is_some()),
            amount: Amount::whole(header.period.map_or(1, |p| p.try_into().unwrap_or(i128::MAX))),
            labels: self.tally.thread(Some(&String::from_utf8_lossy(header.comm))),
            rest_of_header: header.rest.to_vec(),
        });
        Ok(())
    }

    fn add_frame(&mut self, line: &FrameLine) -> Result<()> {
        self.has_modules |= line.module.is_some();
        let is_jit = line.module.is_some_and(|module| module.ends_with(b".map"));
        let mut symbol = line.symbol;
        if line.module == Some(names::VDSO.as_bytes()) && symbol == b"[unknown]" {
            symbol = names::VDSO.as_bytes();
        }
        // Java's agent writes an inline chain as `outer->inner`. Rust's arrows follow a space.
        while is_jit
            && let Some(arrow) = memchr::memmem::rfind(symbol, b"->")
            && !symbol[..arrow].ends_with(b" ")
        {
            let (frame, _) = self.symbol(&symbol[arrow + 2..]);
            self.inlined.push(frame);
            symbol = &symbol[..arrow];
        }
        let (frame, alone) = self.symbol(symbol);
        let is_inlined = line.module.map_or(self.has_modules, |module| module == b"inlined");
        if self.inlined.is_empty() && !is_inlined {
            self.stack.push(alone);
        } else {
            self.inlined.push(frame);
            if !is_inlined {
                self.close_location();
            }
        }
        ensure_shallow(self.stack.len() + self.inlined.len())
    }

    fn symbol(&mut self, symbol: &[u8]) -> (Frame, LocationId) {
        if let Some(known) = self.symbols.get(symbol) {
            return *known;
        }
        let name = match symbol {
            [] => names::unknown(None).into(),
            _ => String::from_utf8_lossy(symbol),
        };
        let frame = Frame::new(self.tally.builder.function(&Function::named(&name)), 0);
        *self.symbols.entry(symbol.into()).or_insert((frame, self.tally.builder.location(&[frame])))
    }

    fn close_location(&mut self) {
        if !self.inlined.is_empty() {
            self.stack.push(self.tally.builder.location(&self.inlined));
            self.inlined.clear();
        }
    }

    fn close_sample(&mut self) -> Result<()> {
        let Some(open) = self.open.take() else { return Ok(()) };
        self.close_location();
        if self.stack.is_empty()
            && let Some(frame) = syntax::frame(&open.rest_of_header)
        {
            self.add_frame(&frame)?;
            self.close_location();
        }
        let sample = self.tally.sample(&self.stack, open.labels)?;
        self.stack.clear();
        self.tally.add(sample, open.metric, open.amount, 1)
    }
}

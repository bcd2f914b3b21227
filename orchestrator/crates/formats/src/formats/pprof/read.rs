//! Reads an unpacked pprof file, ours or anyone's, checking every reference in it.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use prost::Message;
use prost::bytes::Bytes;
use prost::encoding::{DecodeContext, decode_key, skip_field};
use rustc_hash::FxHashMap;
use twinprof_model::profile::{
    FORMAT_VERSION, Facts, Frame, Function, Labels, LocationId, Metric, Profile, ProfileBuilder,
    Sample, names,
};

use super::{
    COUNTS_PREFIX, FACTS_PREFIX, PHASE_LABEL, RUN_LABEL, SPREADS_PREFIX, THREAD_LABEL, messages,
};
use crate::formats::detect::KNOWN;
use crate::formats::tally::{bounded_stack, ensure_shallow};

const MAX_RECORDS: usize = 20_000_000;
/// The limit on the frames of all samples together, inlined ones included. A few bytes can stand
/// for very many frames.
const MAX_FRAMES: usize = 1 << 29;
const MAX_METRICS: usize = 1_000;
/// The limit on all names together. Many functions may share one long name, and each gets a copy.
const MAX_NAME_BYTES: usize = 1 << 30;

pub fn read(bytes: Vec<u8>) -> Result<Profile> {
    ensure_few_records(&bytes)?;
    // Decoding from `Bytes` leaves the samples as slices of the one buffer.
    let file = messages::Profile::decode(Bytes::from(bytes)).with_context(damaged)?;
    let mut reader = Reader { file: &file, builder: ProfileBuilder::default() };
    let metrics = reader.metrics()?;
    let locations = reader.locations()?;
    reader.samples(&metrics, &locations)?;

    let default_name = reader.text(file.default_sample_type)?;
    let named =
        metrics.iter().find(|metric| metric.name == default_name && file.default_sample_type != 0);
    let default_metric = named.or(metrics.last()).context(damaged())?;
    let facts = reader.facts()?;
    for column in metrics.iter().filter(|metric| *metric != default_metric) {
        let is_about = |prefix: &str, metric: &Metric| {
            column.name.strip_prefix(prefix) == Some(&metric.name)
                && ![COUNTS_PREFIX, SPREADS_PREFIX]
                    .iter()
                    .any(|start| metric.name.starts_with(start))
        };
        if let Some(metric) = metrics.iter().find(|metric| is_about(COUNTS_PREFIX, metric)) {
            reader.builder.use_as_counts(column, metric);
        } else if let Some(metric) = metrics.iter().find(|metric| is_about(SPREADS_PREFIX, metric))
        {
            reader.builder.use_as_spreads(column, metric);
        }
    }
    Ok(reader.builder.finish(default_metric, facts))
}

fn damaged() -> String {
    format!("it is corrupt or cut short, or not a pprof file; {KNOWN}")
}

/// Limits the number of records, since one of two bytes takes thirty times that once decoded. This
/// also finds where damage starts.
fn ensure_few_records(bytes: &[u8]) -> Result<()> {
    let mut rest = bytes;
    for _ in 0..MAX_RECORDS {
        if rest.is_empty() {
            return Ok(());
        }
        let offset = bytes.len() - rest.len();
        (decode_key(&mut rest))
            .and_then(|(tag, kind)| skip_field(kind, tag, &mut rest, DecodeContext::default()))
            .ok()
            .with_context(|| format!("at byte {offset}, {}", damaged()))?;
    }
    bail!("it has more than the limit of {MAX_RECORDS} records; record less")
}

struct Reader<'a> {
    file: &'a messages::Profile,
    builder: ProfileBuilder,
}

impl<'a> Reader<'a> {
    fn text(&self, index: i64) -> Result<Cow<'a, str>> {
        let bytes = usize::try_from(index).ok().and_then(|index| self.file.string_table.get(index));
        let missing = || format!("it is corrupt, or not a pprof file: string {index} is missing");
        Ok(String::from_utf8_lossy(bytes.with_context(missing)?))
    }

    fn metrics(&mut self) -> Result<Vec<Metric>> {
        ensure!(
            self.file.sample_type.len() <= MAX_METRICS,
            "it has more than the limit of {MAX_METRICS} metrics"
        );
        let mut metrics = Vec::new();
        for sample_type in &self.file.sample_type {
            let unit = self.text(sample_type.unit)?;
            let (unit, decimals) = super::split_unit(&unit);
            let metric = Metric { decimals, ..Metric::named(&self.text(sample_type.name)?, unit) };
            let position = self.builder.declare(&metric);
            ensure!(position == metrics.len(), "it lists the metric {:?} twice", metric.name);
            metrics.push(metric);
        }
        Ok(metrics)
    }

    /// Interns the file's locations, and maps each stored id to its location and number of frames.
    fn locations(&mut self) -> Result<FxHashMap<u64, (LocationId, u32)>> {
        let (mut functions, mut name_bytes) = (FxHashMap::default(), 0);
        for stored in &self.file.function {
            let name = if stored.name == 0 { stored.system_name } else { stored.name };
            let function = Function {
                name: self.text(name)?.into_owned(),
                system_name: self.text(stored.system_name)?.into_owned(),
                file: self.text(stored.filename)?.into_owned(),
                start_line: stored.start_line.try_into().unwrap_or(0),
            };
            name_bytes += function.name.len() + function.system_name.len() + function.file.len();
            ensure!(name_bytes <= MAX_NAME_BYTES, "its names take more than the limit of 1 GiB");
            functions.insert(stored.id, self.builder.function(&function));
        }
        let binaries: FxHashMap<u64, i64> =
            self.file.mapping.iter().map(|m| (m.id, m.filename)).collect();

        let mut locations = FxHashMap::default();
        for stored in &self.file.location {
            let frames = stored.line.iter().map(|line| {
                let function = *functions.get(&line.function_id).with_context(|| {
                    format!("location {} names a missing function, {}", stored.id, line.function_id)
                })?;
                let is_inferred = line.column == messages::INFERRED_COLUMN;
                Ok(Frame { function, line: line.line.try_into().unwrap_or(0), is_inferred })
            });
            let location = match &frames.collect::<Result<Vec<_>>>()?[..] {
                [] => {
                    let binary =
                        self.text(binaries.get(&stored.mapping_id).copied().unwrap_or(0))?;
                    self.unnamed_location(binary.rsplit('/').next().filter(|name| !name.is_empty()))
                }
                frames => self.builder.location_at(frames, stored.address),
            };
            locations.insert(stored.id, (location, stored.line.len().max(1) as u32));
        }
        Ok(locations)
    }

    /// Makes a location for code with no symbol. It is named after its binary, as in Go's pprof.
    fn unnamed_location(&mut self, binary: Option<&str>) -> LocationId {
        let name = binary.map_or(names::unknown(None), |binary| format!("[{binary}]"));
        let function = self.builder.function(&Function {
            name,
            system_name: names::unknown(binary),
            ..Function::default()
        });
        self.builder.location(&[Frame::new(function, 0)])
    }

    fn samples(
        &mut self,
        metrics: &[Metric],
        locations: &FxHashMap<u64, (LocationId, u32)>,
    ) -> Result<()> {
        // Writers number locations from 1, and an index is faster than a hash.
        let by_number =
            Vec::from_iter((0..=locations.len() as u64).map(|id| locations.get(&id).copied()));
        let mut all_frames = 0;
        let mut magnitudes = vec![0_i64; metrics.len()];
        let (mut stored, mut stack) = (messages::Sample::default(), Vec::new());
        for (number, encoded) in (1..).zip(&self.file.sample) {
            stored.clear();
            stored.merge(&encoded[..]).with_context(|| format!("sample {number} is corrupt"))?;
            ensure!(
                stored.value.len() == metrics.len(),
                "sample {number} lacks a value per metric"
            );
            // With this checked, no sum over some of the samples can overflow later.
            for (magnitude, value) in magnitudes.iter_mut().zip(&stored.value) {
                let sum = magnitude.checked_add_unsigned(value.unsigned_abs());
                *magnitude =
                    sum.with_context(|| format!("the total overflows at sample {number}"))?;
            }
            stack.clear();
            let mut depth = 0;
            for id in &stored.location_id {
                let missing = || format!("sample {number} names a missing location, {id}");
                let known = by_number
                    .get(*id as usize)
                    .copied()
                    .unwrap_or_else(|| locations.get(id).copied());
                let (location, frames) = known.with_context(missing)?;
                stack.push(location);
                depth += frames as usize;
            }
            all_frames += depth;
            ensure!(
                all_frames <= MAX_FRAMES,
                "by sample {number} it has more than the limit of {MAX_FRAMES} frames; record less"
            );
            let labels = self.labels(&stored.label)?;
            let stack = ensure_shallow(depth)
                .and_then(|()| bounded_stack(&mut self.builder, &stack))
                .with_context(|| format!("at sample {number}"))?;
            let sample = Sample { stack, labels: self.builder.labels(labels) };
            self.builder.sample(sample, metrics.iter().zip(stored.value.iter().copied()));
        }
        Ok(())
    }

    fn labels(&self, stored: &[messages::Label]) -> Result<Labels> {
        let mut labels = Labels::default();
        for label in stored {
            let text = match label.text {
                0 => label.number.to_string(),
                index => self.text(index)?.into_owned(),
            };
            match &*self.text(label.key)? {
                RUN_LABEL => labels.run = text.parse().ok(),
                PHASE_LABEL => labels.phase = Some(text),
                THREAD_LABEL | "thread_name" | "thread name" => labels.thread = Some(text),
                _ => {}
            }
        }
        Ok(labels)
    }

    fn facts(&self) -> Result<Option<Facts>> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            format: u32,
        }
        for &comment in &self.file.comment {
            let comment = self.text(comment)?;
            let Some(json) = comment.strip_prefix(FACTS_PREFIX) else { continue };
            let corrupt = "its run facts are corrupt";
            let Versioned { format } = serde_json::from_str(json).context(corrupt)?;
            ensure!(
                format <= FORMAT_VERSION,
                "it is in capture format {format}, and this twinprof reads up to {FORMAT_VERSION}; \
                 a newer twinprof will open it"
            );
            return serde_json::from_str(json).context(corrupt);
        }
        Ok(None)
    }
}

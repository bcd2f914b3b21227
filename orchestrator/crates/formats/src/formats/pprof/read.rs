//! Reads an unpacked pprof file, ours or anyone's, checking every reference in it.

use std::borrow::Cow;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use prost::Message;
use rustc_hash::FxHashMap;
use twinprof_model::profile::{
    FORMAT_VERSION, Facts, Frame, Function, Labels, LocationId, Metric, Profile, ProfileBuilder,
    Sample, names,
};

use super::samples::{self, FIRST_LARGE_ID, Locations, MAX_METRICS, Samples};
use super::{
    COUNTS_PREFIX, FACTS_PREFIX, PHASE_LABEL, RUN_LABEL, SPREADS_PREFIX, THREAD_LABEL, damaged,
    messages,
};
use crate::formats::tally::ensure_shallow;

/// The limit on the frames of all samples together, inlined ones included. A few bytes can stand
/// for very many frames.
const MAX_FRAMES: usize = 1 << 29;
/// The limit on all names together. Many functions may share one long name, and each gets a copy.
const MAX_NAME_BYTES: usize = 1 << 30;

pub fn read(input: impl Read) -> Result<Profile> {
    let mut builder = ProfileBuilder::for_merged_stacks();
    let (samples, others) = samples::split(input, &mut builder)?;
    let file = messages::Profile::decode(&others[..]).with_context(damaged)?;
    let mut reader = Reader { file: &file, builder };
    let metrics = reader.metrics()?;
    let locations = reader.locations()?;
    reader.resolve_stacks(&samples, &locations)?;
    reader.samples(samples, &metrics)?;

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

    fn locations(&mut self) -> Result<Locations> {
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

    /// Replaces the ids in the stacks by the locations that they name.
    fn resolve_stacks(&mut self, samples: &Samples, locations: &Locations) -> Result<()> {
        // Writers number locations from 1, and an index is faster than a hash.
        let small_ids = locations.keys().copied().filter(|id| *id < FIRST_LARGE_ID);
        let by_small_id: Vec<_> =
            (0..=small_ids.max().unwrap_or(0)).map(|id| locations.get(&id).copied()).collect();
        let mut depths = Vec::new();
        for stack in self.builder.provisional_stacks() {
            let mut depth = 0;
            for location in stack {
                let (known, frames) = match by_small_id.get(location.index()) {
                    Some(Some(known)) => *known,
                    _ => samples.large_location(*location, locations)?,
                };
                (*location, depth) = (known, depth + frames as usize);
            }
            ensure_shallow(depth)?;
            depths.push(depth as u32);
        }
        let all_frames: usize =
            samples.each.iter().map(|(stack, _)| depths[stack.index()] as usize).sum();
        ensure!(
            all_frames <= MAX_FRAMES,
            "it has more than the limit of {MAX_FRAMES} frames; record less"
        );
        Ok(())
    }

    fn samples(&mut self, samples: Samples, metrics: &[Metric]) -> Result<()> {
        let Samples { each, columns, labels, .. } = samples;
        ensure!(
            each.is_empty() || columns.len() == metrics.len(),
            "sample 1 lacks a value per metric"
        );
        for column in &columns {
            // With this checked, no sum over some of the samples can overflow later.
            (1..).zip(column).try_fold(0_i64, |magnitude, (number, value)| {
                let sum = magnitude.checked_add_unsigned(value.unsigned_abs());
                sum.with_context(|| format!("the total overflows at sample {number}"))
            })?;
        }
        let mut label_ids = Vec::new();
        for stored in &labels {
            let labels = self.labels(stored)?;
            label_ids.push(self.builder.labels(labels));
        }
        let each = each
            .into_iter()
            .map(|(stack, labels)| Sample { stack, labels: label_ids[labels as usize] });
        self.builder.set_samples(each.collect(), columns);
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

//! Reads an unpacked pprof file, ours or anyone's, checking every reference in it.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use prost::Message;
use rustc_hash::FxHashMap;

use super::{FACTS_PREFIX, PHASE_LABEL, RUN_LABEL, THREAD_LABEL, messages};
use crate::profile::{
    FORMAT_VERSION, Facts, Frame, Function, Labels, LocationId, Metric, Profile, ProfileBuilder,
    Sample, Unit, names,
};

pub fn read(bytes: &[u8]) -> Result<Profile> {
    let file = messages::Profile::decode(bytes).context("it is corrupt, or not a pprof file")?;
    let mut reader = Reader { file: &file, builder: ProfileBuilder::default() };
    let metrics = reader.metrics()?;
    let locations = reader.locations()?;
    reader.samples(&metrics, &locations)?;

    let default_name = reader.text(file.default_sample_type)?;
    let named = metrics.iter().find(|metric| metric.name == default_name);
    let default_metric = named.or(metrics.last()).context("it is not a pprof file: no metrics")?;
    let facts = reader.facts()?;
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
        let mut metrics = Vec::new();
        for sample_type in &self.file.sample_type {
            let name = self.text(sample_type.name)?.into_owned().into();
            let metric = Metric { name, unit: Unit::from_name(&self.text(sample_type.unit)?) };
            let position = self.builder.declare(&metric);
            ensure!(position == metrics.len(), "it lists the metric {:?} twice", metric.name);
            metrics.push(metric);
        }
        Ok(metrics)
    }

    fn locations(&mut self) -> Result<FxHashMap<u64, LocationId>> {
        let mut functions = FxHashMap::default();
        for stored in &self.file.function {
            let name = if stored.name == 0 { stored.system_name } else { stored.name };
            let function = Function {
                name: self.text(name)?.into_owned(),
                system_name: self.text(stored.system_name)?.into_owned(),
                file: self.text(stored.filename)?.into_owned(),
                start_line: stored.start_line.try_into().unwrap_or(0),
            };
            functions.insert(stored.id, self.builder.function(&function));
        }

        let mut locations = FxHashMap::default();
        for stored in &self.file.location {
            let frames = stored.line.iter().map(|line| {
                let function = *functions.get(&line.function_id).with_context(|| {
                    format!("location {} names a missing function, {}", stored.id, line.function_id)
                })?;
                Ok(Frame { function, line: line.line.try_into().unwrap_or(0) })
            });
            let location = match &frames.collect::<Result<Vec<_>>>()?[..] {
                [] => self.builder.named_location(&names::unknown(None)),
                frames => self.builder.location(frames),
            };
            locations.insert(stored.id, location);
        }
        Ok(locations)
    }

    fn samples(
        &mut self,
        metrics: &[Metric],
        locations: &FxHashMap<u64, LocationId>,
    ) -> Result<()> {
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
            for id in &stored.location_id {
                let missing = || format!("sample {number} names a missing location, {id}");
                stack.push(*locations.get(id).with_context(missing)?);
            }
            let labels = self.labels(&stored.label)?;
            let sample =
                Sample { stack: self.builder.stack(&stack), labels: self.builder.labels(labels) };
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
                THREAD_LABEL => labels.thread = Some(text),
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

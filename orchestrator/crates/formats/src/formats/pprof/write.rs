//! Writes a self-contained, gzipped pprof file of bounded size.

use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::{IndexMap, IndexSet};
use prost::Message;
use rustc_hash::FxBuildHasher;
use twinprof_model::profile::{Labels, LabelsId, LocationId, Metric, Profile, names};

use super::{
    COUNTS_PREFIX, FACTS_PREFIX, PHASE_LABEL, RUN_LABEL, SPREADS_PREFIX, THREAD_LABEL, messages,
};

const MAX_FILE_BYTES: usize = 20_000_000;

/// These steps are tried in turn until the file fits. Each gives the percentage of the samples to
/// prune, lightest first, and how many inner frames they keep.
const PRUNING_STEPS: [(usize, usize); 7] =
    [(0, 0), (50, 8), (75, 4), (90, 3), (97, 2), (99, 1), (100, 1)];

pub fn write(profile: &Profile, out: &mut impl Write) -> Result<()> {
    Ok(out.write_all(&write_within(profile, MAX_FILE_BYTES)?)?)
}

/// Writes a profile with every frame, however large the file becomes.
pub fn write_whole(profile: &Profile, out: &mut impl Write) -> Result<()> {
    Ok(out.write_all(&write_within(profile, usize::MAX)?)?)
}

pub(super) fn write_within(profile: &Profile, limit: usize) -> Result<Vec<u8>> {
    let mut packed = Vec::new();
    for (percentage, kept_frames) in PRUNING_STEPS {
        let mut depths = vec![usize::MAX; profile.samples().len()];
        for sample in lightest(profile, depths.len() * percentage / 100) {
            depths[sample] = kept_frames;
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::new(4));
        encoder.write_all(&Writer::new(profile).message(&depths)?.encode_to_vec())?;
        packed = encoder.finish()?;
        if packed.len() <= limit {
            break;
        }
    }
    Ok(packed)
}

/// The `count` samples whose largest share of any metric is smallest.
fn lightest(profile: &Profile, count: usize) -> Vec<usize> {
    if count == 0 {
        return Vec::new();
    }
    let mut weights = vec![0.0_f64; profile.samples().len()];
    for values in profile.metrics().filter_map(|metric| profile.values(metric)) {
        let total = values.iter().sum::<i64>().max(1) as f64;
        for (weight, &value) in weights.iter_mut().zip(values) {
            *weight = weight.max(value as f64 / total);
        }
    }
    let mut order: Vec<usize> = (0..weights.len()).collect();
    order.sort_by(|&a, &b| weights[a].total_cmp(&weights[b]));
    order.truncate(count);
    order
}

/// Lists the file's columns: the metrics' own sample counts, their spreads, then the metrics.
fn columns(profile: &Profile) -> impl Iterator<Item = (Metric, &[i64])> {
    let counts = profile.metrics().filter_map(|metric| {
        Some((
            Metric::named(&format!("{COUNTS_PREFIX}{}", metric.name), "count"),
            profile.own_counts(metric)?,
        ))
    });
    let spreads = profile.metrics().filter_map(|metric| {
        let name = format!("{SPREADS_PREFIX}{}", metric.name);
        Some((Metric::named(&name, metric.unit.name()), profile.spreads(metric)?))
    });
    counts.chain(spreads).chain(
        profile.metrics().filter_map(|metric| Some((metric.clone(), profile.values(metric)?))),
    )
}

struct Writer<'a> {
    profile: &'a Profile,
    strings: IndexSet<String, FxBuildHasher>,
}

impl<'a> Writer<'a> {
    const MAPPING: u64 = 1;

    fn new(profile: &'a Profile) -> Self {
        Self { profile, strings: IndexSet::from_iter([String::new()]) }
    }

    fn string(&mut self, text: &str) -> i64 {
        let known = self.strings.get_index_of(text);
        known.unwrap_or_else(|| self.strings.insert_full(text.to_owned()).0) as i64
    }

    /// Builds the file's message. `depths` limits the frames of each sample.
    fn message(mut self, depths: &[usize]) -> Result<messages::Profile> {
        let profile = self.profile;
        let mut file = messages::Profile {
            sample_type: columns(profile).map(|(metric, _)| self.value_type(&metric)).collect(),
            // Go's pprof cannot merge or diff files without a period type.
            period_type: Some(self.value_type(profile.default_metric())),
            default_sample_type: self.string(&profile.default_metric().name),
            function: self.functions(),
            location: self.locations(),
            // The mapping says that the file is symbolized, or Go's pprof would look for binaries.
            mapping: vec![messages::Mapping {
                id: Self::MAPPING,
                filename: self.string(profile.facts.as_ref().map_or("", |f| &f.build.workload)),
                has_functions: true,
                has_filenames: true,
                has_line_numbers: true,
                has_inline_frames: true,
            }],
            ..messages::Profile::default()
        };
        self.add_samples(&mut file, depths);
        if let Some(facts) = &profile.facts {
            let wall_ns: u64 = facts.runs.iter().map(|run| run.time.wall_ns).sum();
            file.duration_nanos = (wall_ns / facts.runs.len().max(1) as u64) as i64;
            let json = serde_json::to_string(facts)?;
            file.comment.push(self.string(&format!("{FACTS_PREFIX}{json}")));
        }
        file.string_table = self.strings.into_iter().map(String::into_bytes).collect();
        Ok(file)
    }

    fn value_type(&mut self, metric: &Metric) -> messages::ValueType {
        messages::ValueType {
            name: self.string(&metric.name),
            unit: self.string(&super::joined_unit(metric)),
        }
    }

    fn functions(&mut self) -> Vec<messages::Function> {
        let functions = (1..).zip(self.profile.functions());
        functions
            .map(|(id, function)| messages::Function {
                id,
                name: self.string(&function.name),
                // Go's pprof strips `<…>` from a name that equals its system name.
                system_name: match function.system_name == function.name {
                    true => 0,
                    false => self.string(&function.system_name),
                },
                filename: self.string(&function.file),
                start_line: function.start_line.into(),
            })
            .collect()
    }

    fn locations(&self) -> Vec<messages::Location> {
        let locations = (1..).zip(self.profile.locations());
        locations
            .map(|(id, frames)| {
                let lines = frames.iter().map(|frame| messages::Line {
                    function_id: frame.function.index() as u64 + 1,
                    line: frame.line.into(),
                    column: if frame.is_inferred { messages::INFERRED_COLUMN } else { 0 },
                });
                let address = self.profile.address(id as usize - 1).unwrap_or(0);
                messages::Location { id, mapping_id: Self::MAPPING, address, line: lines.collect() }
            })
            .collect()
    }

    fn add_samples(&mut self, file: &mut messages::Profile, depths: &[usize]) {
        let profile = self.profile;
        let columns: Vec<&[i64]> = columns(profile).map(|(_, values)| values).collect();
        let mut merged: IndexMap<(&[LocationId], bool, LabelsId), Vec<i64>, FxBuildHasher> =
            IndexMap::default();
        for (index, (sample, &depth)) in profile.samples().iter().zip(depths).enumerate() {
            let stack = profile.stack(sample.stack);
            let key = (&stack[..depth.min(stack.len())], depth < stack.len(), sample.labels);
            let sums = merged.entry(key).or_insert_with(|| vec![0; columns.len()]);
            sums.iter_mut().zip(&columns).for_each(|(sum, column)| *sum += column[index]);
        }

        let mut pruned_root = None;
        for ((stack, pruned, labels), value) in merged {
            let mut location_id: Vec<u64> = stack.iter().map(|id| id.index() as u64 + 1).collect();
            if pruned {
                location_id.push(*pruned_root.get_or_insert_with(|| self.add_pruned_root(file)));
            }
            let label = self.labels(profile.labels(labels));
            file.sample.push(messages::Sample { location_id, value, label }.encode_to_vec().into());
        }
    }

    fn add_pruned_root(&mut self, file: &mut messages::Profile) -> u64 {
        let (function_id, id) = (file.function.len() as u64 + 1, file.location.len() as u64 + 1);
        let name = self.string(names::PRUNED);
        file.function.push(messages::Function { id: function_id, name, ..Default::default() });
        let line = vec![messages::Line { function_id, ..Default::default() }];
        file.location.push(messages::Location { id, mapping_id: Self::MAPPING, address: 0, line });
        id
    }

    fn labels(&mut self, labels: &Labels) -> Vec<messages::Label> {
        let run = labels.run.map(|run| run.to_string());
        [(RUN_LABEL, &run), (PHASE_LABEL, &labels.phase), (THREAD_LABEL, &labels.thread)]
            .into_iter()
            .filter_map(|(key, text)| {
                let text = self.string(text.as_ref()?);
                Some(messages::Label { key: self.string(key), text, number: 0 })
            })
            .collect()
    }
}

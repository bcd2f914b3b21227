//! Adds up another tool's samples, within limits, and stores fractions with the fewest decimals
//! that hold them.

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use twinprof_model::profile::{
    Labels, LabelsId, LocationId, Metric, Profile, ProfileBuilder, Sample, StackId, names,
};

pub const MAX_DEPTH: usize = 100_000;
const MAX_STORED_FRAMES: usize = 1 << 27;
const MAX_STORED_VALUES: usize = 1 << 26;
const MAX_DECIMALS: u8 = 9;
const ONE: i128 = 10_i128.pow(MAX_DECIMALS as u32);
const TOO_LARGE: &str = "a value or its total is too large for 64 bits, so the file is corrupt";

/// Adds a stack, unless it or all of them together are larger than any real profile's.
pub fn bounded_stack(builder: &mut ProfileBuilder, leaf_first: &[LocationId]) -> Result<StackId> {
    ensure_shallow(leaf_first.len())?;
    ensure!(
        builder.stored_frames() <= MAX_STORED_FRAMES,
        "its different stacks have more than the limit of {MAX_STORED_FRAMES} frames; record less"
    );
    Ok(builder.stack(leaf_first))
}

pub fn ensure_shallow(depth: usize) -> Result<()> {
    ensure!(depth <= MAX_DEPTH, "a stack is deeper than the limit of {MAX_DEPTH} frames");
    Ok(())
}

/// A value in billionths.
#[derive(Clone, Copy, Default)]
pub struct Amount(i128);

impl Amount {
    pub fn whole(value: impl Into<i128>) -> Self {
        Self(value.into().saturating_mul(ONE))
    }

    pub fn fractional(value: f64) -> Self {
        Self(
            (value.trunc() as i128)
                .saturating_mul(ONE)
                .saturating_add((value.fract() * 1e9).round() as i128),
        )
    }

    /// Accepts `12`, `12.`, `-12.5` and `1.25e3`. A whole number stays exact.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok().filter(|text| {
            text.strip_suffix('.').unwrap_or(text).ends_with(|c: char| c.is_ascii_digit())
        })?;
        text.parse::<i128>()
            .map(Self::whole)
            .ok()
            .or_else(|| text.parse().ok().map(Self::fractional))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MetricId(usize);

#[derive(Default)]
pub struct Tally {
    pub builder: ProfileBuilder,
    metrics: IndexMap<Metric, Totals, FxBuildHasher>,
    /// The sum and the number of observations for each sample and metric.
    sums: IndexMap<(Sample, MetricId), (i128, i64), FxBuildHasher>,
}

#[derive(Default)]
struct Totals {
    magnitude: i128,
    observations: i64,
}

impl Tally {
    pub fn metric(&mut self, name: &str, unit: &str) -> MetricId {
        let entry = self.metrics.entry(Metric::named(name, unit));
        let id = MetricId(entry.index());
        entry.or_default();
        id
    }

    pub fn thread(&mut self, name: Option<&str>) -> LabelsId {
        let thread = name.filter(|name| !name.is_empty()).map(str::to_owned);
        self.builder.labels(Labels { thread, ..Labels::default() })
    }

    pub fn sample(&mut self, leaf_first: &[LocationId], labels: LabelsId) -> Result<Sample> {
        Ok(Sample { stack: bounded_stack(&mut self.builder, leaf_first)?, labels })
    }

    /// Adds an amount to a sample. `observations` is 0 where the format does not say how many
    /// samples a value stands for.
    pub fn add(
        &mut self,
        sample: Sample,
        metric: MetricId,
        amount: Amount,
        observations: i64,
    ) -> Result<()> {
        // With this checked, no sum over some of the samples can overflow later.
        let totals = &mut self.metrics[metric.0];
        totals.magnitude = totals.magnitude.saturating_add(amount.0.saturating_abs());
        ensure!(totals.magnitude / ONE <= i64::MAX.into(), TOO_LARGE);
        totals.observations += observations;
        let sum = self.sums.entry((sample, metric)).or_default();
        *sum = (sum.0 + amount.0, sum.1 + observations);
        ensure!(
            self.sums.len() * self.metrics.len() <= MAX_STORED_VALUES,
            "its stacks times its metrics are more than the limit of {MAX_STORED_VALUES}; record less"
        );
        Ok(())
    }

    pub fn observations(&self, metric: MetricId) -> i64 {
        self.metrics[metric.0].observations
    }

    /// Adds `count` samples that the recorder lost as the stack `[lost]`, so that totals are whole.
    /// They are taken to be like the others: of the same events, and as heavy on average.
    pub fn add_lost(&mut self, count: u64) -> Result<()> {
        let seen: i64 = self.metrics.values().map(|totals| totals.observations).sum();
        if count == 0 || seen == 0 {
            return Ok(());
        }
        let (location, labels) = (self.builder.named_location(names::LOST), self.thread(None));
        let sample = self.sample(&[location], labels)?;
        for index in 0..self.metrics.len() {
            let lost = (self.metrics[index].magnitude / ONE).saturating_mul(count.into());
            let amount = Amount::whole(lost.saturating_add((seen / 2).into()) / i128::from(seen));
            self.add(sample, MetricId(index), amount, 0).context("in its count of lost samples")?;
        }
        Ok(())
    }

    /// The metric with the most observations, or the first of those that tie.
    pub fn most_observed(&self) -> Option<MetricId> {
        let totals = self.metrics.values().enumerate().rev();
        totals.max_by_key(|(_, totals)| totals.observations).map(|(index, _)| MetricId(index))
    }

    pub fn finish(mut self, default: Option<MetricId>) -> Result<Profile> {
        let default = default.context("it has no samples; record it again")?;
        let step = |decimals: u8| 10_i128.pow((MAX_DECIMALS - decimals).into());
        let mut metrics: Vec<Metric> = self.metrics.keys().cloned().collect();
        for ((_, id), (sum, _)) in &self.sums {
            let decimals = &mut metrics[id.0].decimals;
            let has_room =
                |decimals| self.metrics[id.0].magnitude / step(decimals) < i64::MAX.into();
            while sum % step(*decimals) != 0 && has_room(*decimals + 1) {
                *decimals += 1;
            }
        }
        for metric in &metrics {
            self.builder.declare(metric);
        }
        for ((sample, id), (sum, observations)) in self.sums {
            let metric = &metrics[id.0];
            self.builder.sample(sample, [(metric, (sum / step(metric.decimals)) as i64)]);
            if self.metrics[id.0].observations > 0 {
                self.builder.count_last(metric, observations);
            }
        }
        Ok(self.builder.finish(&metrics[default.0], None))
    }
}

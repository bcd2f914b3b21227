//! What criterion measures with. twinprof keeps its own meters, whatever a suite chooses here.

use std::time::{Duration, Instant};

use crate::Throughput;

pub trait ValueFormatter {
    fn format_value(&self, value: f64) -> String {
        value.to_string()
    }

    fn format_throughput(&self, _: &Throughput, value: f64) -> String {
        value.to_string()
    }

    fn scale_values(&self, typical: f64, values: &mut [f64]) -> &'static str;

    fn scale_throughputs(&self, typical: f64, of: &Throughput, values: &mut [f64]) -> &'static str;

    fn scale_for_machines(&self, values: &mut [f64]) -> &'static str;
}

pub trait Measurement {
    type Intermediate;
    type Value;

    fn start(&self) -> Self::Intermediate;

    fn end(&self, started: Self::Intermediate) -> Self::Value;

    fn add(&self, first: &Self::Value, second: &Self::Value) -> Self::Value;

    fn zero(&self) -> Self::Value;

    fn to_f64(&self, value: &Self::Value) -> f64;

    fn formatter(&self) -> &dyn ValueFormatter;

    #[doc(hidden)]
    fn __as_time(&self, _: Self::Value) -> Option<Duration> {
        None
    }
}

pub struct WallTime;

impl Measurement for WallTime {
    type Intermediate = Instant;
    type Value = Duration;

    fn start(&self) -> Instant {
        Instant::now()
    }

    fn end(&self, started: Instant) -> Duration {
        started.elapsed()
    }

    fn add(&self, first: &Duration, second: &Duration) -> Duration {
        *first + *second
    }

    fn zero(&self) -> Duration {
        Duration::ZERO
    }

    fn to_f64(&self, value: &Duration) -> f64 {
        value.as_nanos() as f64
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        &Nanoseconds
    }

    fn __as_time(&self, value: Duration) -> Option<Duration> {
        Some(value)
    }
}

struct Nanoseconds;

impl ValueFormatter for Nanoseconds {
    fn scale_values(&self, _: f64, _: &mut [f64]) -> &'static str {
        "ns"
    }

    fn scale_throughputs(&self, _: f64, _: &Throughput, _: &mut [f64]) -> &'static str {
        "ns"
    }

    fn scale_for_machines(&self, _: &mut [f64]) -> &'static str {
        "ns"
    }
}

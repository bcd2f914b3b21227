//! The types of criterion's settings.

/// Defines methods that take these types and do nothing.
macro_rules! ignored {
    (by value: $($method:ident($($parameter:ty),*))*) => {
        $(pub fn $method(self, $(_: $parameter),*) -> Self { self })*
    };
    (by reference: $($method:ident($($parameter:ty),*))*) => {
        $(pub fn $method(&mut self, $(_: $parameter),*) -> &mut Self { self })*
    };
}
pub(crate) use ignored;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Throughput {
    Bits(u64),
    Bytes(u64),
    BytesDecimal(u64),
    Elements(u64),
    ElementsAndBytes { elements: u64, bytes: u64 },
}

impl From<&Throughput> for twinprof_harness::Throughput {
    fn from(throughput: &Throughput) -> Self {
        let (unit, amount) = match *throughput {
            Throughput::Bits(bits) => ("bits", bits),
            Throughput::Elements(elements) => ("items", elements),
            Throughput::Bytes(bytes)
            | Throughput::BytesDecimal(bytes)
            | Throughput::ElementsAndBytes { bytes, .. } => ("bytes", bytes),
        };
        Self { unit, amount }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub enum SamplingMode {
    #[default]
    Auto,
    Linear,
    Flat,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum AxisScale {
    #[default]
    Linear,
    Logarithmic,
}

#[derive(Clone, Debug, Default)]
pub struct PlotConfiguration(());

impl PlotConfiguration {
    ignored! { by value: summary_scale(AxisScale) }
}

#[derive(Clone, Copy, Debug)]
pub enum PlottingBackend {
    Gnuplot,
    Plotters,
    None,
}

#[derive(Clone, Copy, Debug)]
pub enum Baseline {
    CompareLenient,
    CompareStrict,
    Save,
    Discard,
}

#[derive(Clone, Debug)]
pub enum BenchmarkFilter {
    AcceptAll,
    Exact(String),
    RejectAll,
}

//! The stacks that a native workload reports of itself: in-process samples and allocations.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Reported {
    /// The text of `/proc/self/maps`. It comes last, and so shows that the rest is whole.
    pub memory_map: Option<String>,
    /// The in-process samples, each with its time.
    pub samples: Vec<(u64, ReportedStack)>,
    /// The count, the bytes, and those that were live at the end and at the peak, by phase and
    /// stack.
    #[serde(with = "indexmap::map::serde_seq")]
    pub allocations: IndexMap<(Option<String>, ReportedStack), [u64; 4]>,
    /// For each record of allocations, its place in `allocations`, unless it was of `setup`.
    #[serde(skip)]
    places: Vec<Option<usize>>,
    /// Whether live bytes were reported. An older shim does not send them.
    pub has_live_bytes: bool,
    pub peak_live_bytes: Option<u64>,
}

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReportedStack {
    /// The thread's name, or `None` for the main thread.
    pub thread: Option<String>,
    /// The stack's addresses, leaf first.
    pub addresses: Vec<u64>,
}

impl Reported {
    pub fn add_sample(&mut self, payload: &[u8]) {
        self.samples.extend(parse(payload).map(|([time_ns], stack)| (time_ns, stack)));
    }

    pub fn add_allocations(&mut self, payload: &[u8], measured_phase: Option<Option<String>>) {
        let place = parse(payload).zip(measured_phase).map(|(([count, bytes], stack), phase)| {
            let entry = self.allocations.entry((phase, stack));
            let place = entry.index();
            add([count, bytes, 0, 0], entry.or_default());
            place
        });
        self.places.push(place);
    }

    pub fn add_live_bytes(&mut self, payload: &[u8]) {
        self.has_live_bytes = true;
        for &[record, at_end, at_peak] in Vec::from_iter(words(payload)).as_chunks().0 {
            if let Some(&Some(place)) = self.places.get(record as usize) {
                add([0, 0, at_end, at_peak], &mut self.allocations[place]);
            }
        }
    }

    pub fn add_peak(&mut self, payload: &[u8]) {
        self.peak_live_bytes = self.peak_live_bytes.max(words(payload).next());
    }
}

fn add(more: [u64; 4], sums: &mut [u64; 4]) {
    *sums = std::array::from_fn(|index| sums[index].saturating_add(more[index]));
}

fn parse<const N: usize>(payload: &[u8]) -> Option<([u64; N], ReportedStack)> {
    let (numbers, rest) = payload.split_at_checked(8 * N)?;
    let (name, addresses) = rest.split_at_checked(16)?;
    let name = name.split(|&byte| byte == 0).next().filter(|name| !name.is_empty());
    let thread = name.map(|name| String::from_utf8_lossy(name).into_owned());
    let numbers = Vec::from_iter(words(numbers)).try_into().ok()?;
    Some((numbers, ReportedStack { thread, addresses: words(addresses).collect() }))
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)
}

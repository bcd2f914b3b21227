//! Takes the samples out of a pprof file as it streams by. They are most of the file, which is
//! therefore never held whole. What they refer to may come after them, so it is resolved later.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use rustc_hash::{FxBuildHasher, FxHashMap};
use twinprof_model::profile::{LocationId, ProfileBuilder, StackId};

use super::{damaged, messages};
use crate::formats::input::{MAX_BYTES_IN_MEMORY, ensure_fits_in_memory};
use crate::formats::tally::bounded_stack;

/// The limit on records. One of two bytes takes thirty times that once it is decoded.
const MAX_RECORDS: usize = 20_000_000;
pub const MAX_METRICS: usize = 1_000;
/// So much of the file stays in the processor's cache while it is decoded.
const CHUNK_BYTES: usize = 128 << 10;
const SAMPLE_TAG: u32 = 2;
const LOCATIONS_TAG: u32 = 1;
/// A smaller id stands for itself in a stack. Larger ones are numbered from here on.
pub const FIRST_LARGE_ID: u64 = 1 << 22;

/// Maps each stored id to its location, and to the number of frames there.
pub type Locations = FxHashMap<u64, (LocationId, u32)>;

#[derive(Default)]
pub struct Samples {
    /// Each sample's stack, and its position in `labels`.
    pub each: Vec<(StackId, u32)>,
    /// Each metric's value in each sample.
    pub columns: Vec<Vec<i64>>,
    pub labels: IndexSet<Vec<messages::Label>, FxBuildHasher>,
    large_ids: IndexSet<u64, FxBuildHasher>,
    decoded: messages::Sample,
    stack: Vec<LocationId>,
}

/// Adds the stacks to `builder`, with provisional locations. Returns the samples, and the file's
/// other records.
pub fn split(input: impl Read, builder: &mut ProfileBuilder) -> Result<(Samples, Vec<u8>)> {
    let mut input = input.take(MAX_BYTES_IN_MEMORY + 1);
    let (mut samples, mut others, mut window) = (Samples::default(), Vec::new(), Vec::new());
    let (mut offset, mut records) = (0, 0);
    loop {
        // The window doubles for as long as its first record does not fit.
        let wanted = window.len().max(CHUNK_BYTES) as u64;
        let is_at_end = input.by_ref().take(wanted).read_to_end(&mut window)? == 0;
        ensure_fits_in_memory(offset + window.len())?;
        let mut used = 0;
        while let Some((length, sample)) = first_record(&window[used..]) {
            match sample {
                Some(encoded) => samples.add(encoded, builder)?,
                None => others.extend(&window[used..][..length]),
            }
            (used, records) = (used + length, records + 1);
        }
        ensure!(
            records <= MAX_RECORDS,
            "it has more than the limit of {MAX_RECORDS} records; record less"
        );
        window.drain(..used);
        offset += used;
        if is_at_end {
            ensure!(window.is_empty(), "at byte {offset}, {}", damaged());
            return Ok((samples, others));
        }
    }
}

/// Returns the length of the record that `bytes` start with, and its body if it is a sample.
fn first_record(bytes: &[u8]) -> Option<(usize, Option<&[u8]>)> {
    let mut rest = bytes;
    let (tag, kind) = decode_key(&mut rest).ok()?;
    let mut body = rest;
    skip_field(kind, tag, &mut rest, DecodeContext::default()).ok()?;
    let is_sample = (tag, kind) == (SAMPLE_TAG, WireType::LengthDelimited);
    let length = is_sample.then(|| decode_varint(&mut body).ok()).flatten();
    Some((bytes.len() - rest.len(), length.map(|length| &body[..length as usize])))
}

impl Samples {
    /// Resolves a provisional location whose id is large, or fails for one that the file lacks.
    #[cold]
    pub fn large_location(
        &self,
        provisional: LocationId,
        locations: &Locations,
    ) -> Result<(LocationId, u32)> {
        let large = provisional.index().checked_sub(FIRST_LARGE_ID as usize);
        let id = large.map_or(provisional.index() as u64, |position| self.large_ids[position]);
        locations
            .get(&id)
            .copied()
            .with_context(|| format!("a sample names a missing location, {id}"))
    }

    fn add(&mut self, encoded: &[u8], builder: &mut ProfileBuilder) -> Result<()> {
        let number = self.each.len() + 1;
        self.decode(encoded).with_context(|| format!("at sample {number}, {}", damaged()))?;
        let Self { each, columns, labels, decoded, stack, .. } = self;
        if number == 1 {
            columns.resize(decoded.value.len().min(MAX_METRICS), Vec::new());
        }
        ensure!(decoded.value.len() == columns.len(), "sample {number} lacks a value per metric");
        columns.iter_mut().zip(&decoded.value).for_each(|(column, value)| column.push(*value));

        let stack = bounded_stack(builder, stack).with_context(|| format!("at sample {number}"))?;
        let known = labels.get_index_of(&decoded.label);
        let labels = known.unwrap_or_else(|| labels.insert_full(decoded.label.clone()).0);
        each.push((stack, labels as u32));
        Ok(())
    }

    /// Decodes a sample's locations into `stack`, and its other fields into `decoded`.
    fn decode(&mut self, mut encoded: &[u8]) -> Option<()> {
        let Self { large_ids, decoded, stack, .. } = self;
        let mut provisional = |id: u64| {
            LocationId::provisional(match id {
                ..FIRST_LARGE_ID => id as u32,
                _ => FIRST_LARGE_ID as u32 + large_ids.insert_full(id).0 as u32,
            })
        };
        decoded.clear();
        stack.clear();
        while !encoded.is_empty() {
            match decode_key(&mut encoded).ok()? {
                // These are most of the file, and prost's own loop makes a call for each.
                (LOCATIONS_TAG, WireType::LengthDelimited) => {
                    let length = decode_varint(&mut encoded).ok()?;
                    let mut ids = encoded.split_off(..length as usize)?;
                    while !ids.is_empty() {
                        stack.push(provisional(next_id(&mut ids)?));
                    }
                }
                (tag, kind) => {
                    decoded.merge_field(tag, kind, &mut encoded, DecodeContext::default()).ok()?;
                    stack.extend(decoded.location_id.drain(..).map(&mut provisional));
                }
            }
        }
        Some(())
    }
}

/// Reads a varint. One of up to three bytes takes no branch on its length, which is unpredictable.
fn next_id(ids: &mut &[u8]) -> Option<u64> {
    let word = ids.first_chunk().map_or(u32::MAX, |bytes| u32::from_le_bytes(*bytes));
    let length = (!word & 0x80_8080).trailing_zeros() / 8 + 1;
    if length > 3 {
        return decode_varint(ids).ok();
    }
    *ids = &ids[length as usize..];
    let word = word & ((1 << (8 * length)) - 1);
    Some((word & 0x7f | word >> 1 & 0x3f80 | word >> 2 & 0x1f_c000).into())
}

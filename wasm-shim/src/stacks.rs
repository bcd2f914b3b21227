//! Sends native stacks as addresses, and the memory map by which twinprof names them.

use crate::channel::{send, Record};

/// A thread's name as the kernel has it, padded with zeros. All zeros stands for the main thread.
pub type ThreadName = [u8; 16];

pub fn send_stack(record: Record, numbers: &[u64], thread: &ThreadName, leaf_first: &[usize]) {
    let mut payload: Vec<u8> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
    payload.extend(thread);
    payload.extend(leaf_first.iter().flat_map(|&address| (address as u64).to_le_bytes()));
    send(record, &payload);
}

pub fn send_memory_map() {
    send(Record::MemoryMap, &std::fs::read("/proc/self/maps").unwrap_or_default());
}

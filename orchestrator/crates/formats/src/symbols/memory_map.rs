//! Maps the addresses of code in a process's memory to addresses in its files.

use std::ops::Range;

use twinprof_platform::{Os, System};

use super::binaries::{Binaries, BinaryId, Code};

#[derive(Clone, Default)]
pub struct MemoryMap(Vec<Mapping>);

#[derive(Clone)]
struct Mapping {
    addresses: Range<u64>,
    binary: BinaryId,
    /// What was added to the file's own addresses when it was loaded.
    bias: u64,
}

impl MemoryMap {
    /// Parses the text of `/proc/self/maps`.
    pub fn parse(text: &str, binaries: &mut Binaries) -> Self {
        let mut map = Self::default();
        for (addresses, file_offset, path) in text.lines().filter_map(Os::executable_mapping) {
            let binary = binaries.open(path, None);
            map.add(addresses, file_offset, binary, binaries);
        }
        map
    }

    /// Adds a mapping, and returns its bias.
    pub fn add(
        &mut self,
        addresses: Range<u64>,
        file_offset: u64,
        binary: BinaryId,
        binaries: &Binaries,
    ) -> u64 {
        let bias = binaries.bias(binary, &addresses, file_offset);
        self.0.push(Mapping { addresses, binary, bias });
        bias
    }

    /// The code at each address of a stack, leaf first. It stops at the first address that is not
    /// code, since the unwinder had gone astray by then.
    pub fn resolve(&self, addresses: &[u64]) -> Vec<Code> {
        let code_at = |address: &u64| {
            let mapping = self.0.iter().rfind(|mapping| mapping.addresses.contains(address))?;
            Some(Code::In(mapping.binary, address.wrapping_sub(mapping.bias)))
        };
        let frames: Vec<Code> = addresses.iter().map_while(code_at).collect();
        if frames.is_empty() && !addresses.is_empty() { vec![Code::Unmapped] } else { frames }
    }
}

//! Where a process had its code: from an address in memory to one in a file.

use std::ops::Range;
use std::path::PathBuf;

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
    /// From the text of `/proc/self/maps`.
    pub fn parse(text: &str, binaries: &mut Binaries) -> Self {
        let mut map = Self::default();
        for (addresses, file_offset, path) in text.lines().filter_map(executable_mapping) {
            let binary = binaries.open(path, None);
            map.add(addresses, file_offset, binary, binaries);
        }
        map
    }

    /// Returns the bias.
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

/// A line's addresses, file offset and path. One line at a time, so that an odd one costs no others.
#[cfg(target_os = "linux")]
fn executable_mapping(line: &str) -> Option<(Range<u64>, u64, PathBuf)> {
    use procfs::FromBufRead;
    use procfs::process::{MMPermissions, MMapPath, MemoryMaps};

    let mapping = MemoryMaps::from_buf_read(line.as_bytes()).ok()?.into_iter().next()?;
    let path = match mapping.pathname {
        MMapPath::Path(path) => path,
        MMapPath::Vdso => crate::profile::names::VDSO.into(),
        _ => PathBuf::new(),
    };
    let (start, end) = mapping.address;
    mapping.perms.contains(MMPermissions::EXECUTE).then_some((start..end, mapping.offset, path))
}

/// Only Linux has such text.
#[cfg(not(target_os = "linux"))]
fn executable_mapping(_: &str) -> Option<(Range<u64>, u64, PathBuf)> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn only_code_is_mapped_and_a_path_may_hold_spaces() {
        let text = "1000-2000 r--p 00000000 08:01 7      /my app\n\
                    2000-3000 r-xp 00001000 08:01 7      /my app\n\
                    7000-8000 r-xp 00000000 00:00 0      [vdso]\n";
        assert_eq!(
            Vec::from_iter(text.lines().filter_map(executable_mapping)),
            [(0x2000..0x3000, 0x1000, "/my app".into()), (0x7000..0x8000, 0, "[vdso]".into())]
        );
    }
}

//! The vDSO: the library that the kernel maps into every process, and that no file holds.

/// This process's copy, which every 64-bit process on the running kernel shares.
#[cfg(target_os = "linux")]
pub fn image() -> Option<Vec<u8>> {
    use procfs::process::{MMapPath, Process};

    let maps = Process::myself().ok()?.maps().ok()?;
    let (start, end) = maps.into_iter().find(|map| map.pathname == MMapPath::Vdso)?.address;
    let first_byte = std::ptr::with_exposed_provenance::<u8>(start as usize);
    // SAFETY: the kernel maps these pages readable, and nothing in this process unmaps them.
    Some(unsafe { std::slice::from_raw_parts(first_byte, (end - start) as usize) }.to_vec())
}

#[cfg(not(target_os = "linux"))]
pub fn image() -> Option<Vec<u8>> {
    None
}

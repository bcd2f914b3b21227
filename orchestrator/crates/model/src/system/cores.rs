//! Which cores a run may use.

use std::fs::read_to_string;
use std::path::Path;

use twinprof_platform::{Os, System};

/// The cores that this process may run on. Empty where runs cannot be pinned.
pub struct Cores {
    pub performance: Vec<usize>,
    /// The efficiency cores, which only a hybrid processor has.
    pub efficiency: Vec<usize>,
}

impl Cores {
    pub fn of_this_process() -> Self {
        Self::among(Os::allowed_cores(), Path::new("/sys/devices"))
    }

    /// Sorts cores by kind. Intel lists its performance cores, and Arm gives each core a capacity.
    fn among(allowed: Vec<usize>, devices: &Path) -> Self {
        let listed = read_to_string(devices.join("cpu_core/cpus")).ok();
        let strength = |core: &usize| match &listed {
            Some(list) => is_in_list(*core, list).into(),
            None => (read_to_string(devices.join(format!("system/cpu/cpu{core}/cpu_capacity")))
                .ok())
            .and_then(|capacity| capacity.trim().parse::<u32>().ok())
            .unwrap_or(0),
        };
        // Cores of one kind differ a little in their top speeds.
        let strongest = allowed.iter().map(strength).max().unwrap_or(0);
        let (performance, efficiency) =
            allowed.into_iter().partition(|core| strength(core) * 10 >= strongest * 9);
        Self { performance, efficiency }
    }

    /// Picks the last performance core, since the first takes most interrupts.
    pub fn best(&self) -> Option<usize> {
        self.performance.last().copied()
    }
}

/// Whether `core` is in a list such as `0-7,16`.
fn is_in_list(core: usize, list: &str) -> bool {
    list.trim().split(',').any(|part| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        first.parse().is_ok_and(|first| core >= first)
            && last.parse().is_ok_and(|last| core <= last)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best(allowed: &[usize], files: &[(&str, &str)]) -> Option<usize> {
        let devices = tempfile::tempdir().unwrap();
        for (name, contents) in files {
            crate::system::files::write_if_changed(&devices.path().join(name), contents, 0o644)
                .unwrap();
        }
        Cores::among(allowed.to_vec(), devices.path()).best()
    }

    #[test]
    fn a_run_is_pinned_to_an_allowed_performance_core() {
        let intel = [("cpu_core/cpus", "0-3,6\n")];
        assert_eq!(best(&[0, 1, 2, 3, 4, 5, 6, 7], &intel), Some(6));
        assert_eq!(best(&[2, 4, 5], &intel), Some(2));
        assert_eq!(best(&[4, 5], &intel), Some(5));
        let arm =
            [("system/cpu/cpu0/cpu_capacity", "1024\n"), ("system/cpu/cpu1/cpu_capacity", "446\n")];
        assert_eq!(best(&[0, 1], &arm), Some(0));
        assert_eq!([best(&[0, 1], &[]), best(&[], &[])], [Some(1), None]);
    }
}

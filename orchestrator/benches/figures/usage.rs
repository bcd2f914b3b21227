//! What a command costs, as the kernel counts it.

use std::process::{Child, Command, Stdio};
use std::time::Instant;

#[derive(Clone, Copy)]
pub struct Usage {
    pub wall_s: f64,
    pub cpu_s: f64,
    /// Of the largest of it and its children.
    pub peak_mb: f64,
}

/// It must succeed.
pub fn wait(child: Child, started: Instant) -> Usage {
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and wait4 writes only to the two locals.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0);
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Usage {
        wall_s: started.elapsed().as_secs_f64(),
        cpu_s: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_mb: usage.ru_maxrss as f64 * 1024.0 / 1e6,
    }
}

/// The commands take turns, and each is judged by its fastest run: a shared machine only adds time.
pub fn fastest<const N: usize>(rounds: usize, mut commands: [Command; N]) -> [Usage; N] {
    let mut round = || {
        commands.each_mut().map(|command| {
            let started = Instant::now();
            wait(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), started)
        })
    };
    (1..rounds).fold(round(), |best, _| {
        let next = round();
        std::array::from_fn(|index| {
            if next[index].wall_s < best[index].wall_s { next[index] } else { best[index] }
        })
    })
}

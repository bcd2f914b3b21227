//! What every system must do. These run on each, against what the test itself arranges.

use std::process::{Command, Stdio};

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::{Os, System};

#[test]
fn a_local_lies_within_this_threads_stack() {
    const BYTES: usize = 4 << 20;
    let measure = || {
        let local = std::hint::black_box(0_u8);
        let stack = Os::this_threads_stack().unwrap();
        assert!(stack.contains(&(&raw const local).addr()) && stack.len() >= BYTES / 2);
    };
    std::thread::Builder::new().stack_size(BYTES).spawn(measure).unwrap().join().unwrap();
}

#[test]
fn a_child_is_listed_named_and_measured_until_it_ends() {
    let mut cat = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let pid = Pid::from_child(&cat);
    // Once it echoes, it has started.
    std::io::Write::write_all(cat.stdin.as_mut().unwrap(), b"x").unwrap();
    std::io::Read::read_exact(cat.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    assert!(Os::children(rustix::process::getpid()).contains(&pid));
    assert_eq!(Os::name(pid).as_deref(), Some("cat"));
    let held = Os::held(pid).unwrap().unwrap();
    assert_eq!(held.threads, 1);
    assert!(held.descriptors >= 3 && held.pss_bytes > 0 && held.rss_bytes > 0);

    drop(cat.stdin.take());
    waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
    assert!(Os::held(pid).unwrap().is_none());
    assert!(Os::cpu_ns(pid).unwrap() >= held.cpu_ns);
    cat.wait().unwrap();
}

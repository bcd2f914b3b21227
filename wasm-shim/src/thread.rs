//! Walks the current thread's stack by its frame pointers, which `--alloc`'s build keeps.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::stacks::ThreadName;

pub const MAX_FRAMES: usize = 512;
const WORD: usize = std::mem::size_of::<usize>();
const PR_GET_NAME: c_int = 16;

/// Stands in for `pthread_attr_t`, and is larger than that type in any C library.
type Attributes = [u64; 16];

extern "C" {
    fn pthread_self() -> usize;
    fn pthread_getattr_np(thread: usize, attributes: *mut Attributes) -> c_int;
    fn pthread_attr_getstack(
        attributes: *const Attributes,
        start: *mut *mut c_void,
        size: *mut usize,
    ) -> c_int;
    fn pthread_attr_destroy(attributes: *mut Attributes) -> c_int;
    fn prctl(option: c_int, ...) -> c_int;
}

#[derive(Clone, Copy)]
pub struct Thread {
    /// The thread's number. The main thread has 0, since it allocates before any other exists.
    number: usize,
    stack_start: usize,
    stack_end: usize,
}

impl Thread {
    pub fn current() -> Self {
        static NEXT_NUMBER: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static CURRENT: Cell<Option<Thread>> = const { Cell::new(None) };
        }
        CURRENT.get().unwrap_or_else(|| {
            let (mut attributes, mut start, mut size) = ([0; 16], std::ptr::null_mut(), 0);
            // SAFETY: each call writes only to these locals, and the attributes are read and
            // destroyed only once they have been filled in.
            unsafe {
                if pthread_getattr_np(pthread_self(), &mut attributes) == 0 {
                    pthread_attr_getstack(&attributes, &mut start, &mut size);
                    pthread_attr_destroy(&mut attributes);
                }
            }
            let (number, stack_start) = (NEXT_NUMBER.fetch_add(1, Relaxed), start as usize);
            let thread = Self { number, stack_start, stack_end: stack_start + size };
            CURRENT.set(Some(thread));
            thread
        })
    }

    pub fn name() -> ThreadName {
        let mut name = ThreadName::default();
        if Self::current().number > 0 {
            // SAFETY: the kernel writes at most 16 bytes.
            unsafe { prctl(PR_GET_NAME, name.as_mut_ptr()) };
        }
        name
    }

    /// The thread's number, then the return addresses of the function that this is inlined into.
    #[inline(always)]
    pub fn number_and_stack(self, buffer: &mut [MaybeUninit<usize>; MAX_FRAMES + 1]) -> &[usize] {
        buffer[0].write(self.number);
        let (mut length, mut frame) = (1, frame_pointer());
        let mut lowest = frame.max(self.stack_start);
        // C code may keep anything in the register, so each link must lead up this very stack.
        while length <= MAX_FRAMES
            && (lowest..self.stack_end.saturating_sub(2 * WORD)).contains(&frame)
            && frame & (WORD - 1) == 0
        {
            // SAFETY: both words are aligned, and in the part of this thread's stack that is in
            // use.
            let [caller, return_address] = unsafe { frame_record(frame) };
            buffer[length].write(return_address);
            (length, lowest, frame) = (length + 1, frame + WORD, caller);
        }
        // SAFETY: the first `length` words were written above.
        unsafe { std::slice::from_raw_parts(buffer.as_ptr().cast(), length) }
    }
}

/// The caller's frame pointer and the return address. No Rust object holds these words, so no Rust
/// pointer may read them; assembly may.
///
/// # Safety
///
/// Two aligned words at `frame` must be readable.
#[inline(always)]
#[allow(unused_mut, unused_assignments, unused_variables)]
unsafe fn frame_record(frame: usize) -> [usize; 2] {
    let (mut caller, mut return_address) = (0, 0);
    #[cfg(target_arch = "x86_64")]
    std::arch::asm!(
        "mov {caller}, [{frame}]",
        "mov {address}, [{frame} + 8]",
        frame = in(reg) frame,
        caller = out(reg) caller,
        address = out(reg) return_address,
        options(readonly, nostack, preserves_flags),
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::asm!(
        "ldp {caller}, x30, [{frame}]",
        // XPACLRI, which takes pointer authentication's signature off the address.
        "hint #7",
        frame = in(reg) frame,
        caller = out(reg) caller,
        out("lr") return_address,
        options(readonly, nostack, preserves_flags),
    );
    [caller, return_address]
}

/// Returns the frame pointer, or 0 on other processors, where the counts then have no stacks.
#[inline(always)]
fn frame_pointer() -> usize {
    #[allow(unused_mut, unused_assignments)]
    let mut frame = 0;
    // SAFETY: this only copies a register.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("mov {}, rbp", out(reg) frame, options(nomem, nostack));
    }
    // SAFETY: this only copies a register.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("mov {}, x29", out(reg) frame, options(nomem, nostack));
    }
    frame
}

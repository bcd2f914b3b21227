//! Walks a stack from a signal handler, by the `.eh_frame` of each image that is loaded.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use framehop::{
    CacheNative, ExplicitModuleSectionInfo, Module, MustNotAllocateDuringUnwind, UnwindRegsNative,
    Unwinder as _, UnwinderNative,
};

/// The smallest page size of any supported system.
const PAGE_BYTES: u64 = 4096;
/// How every linker starts `.eh_frame_hdr`: version 1, and a 32-bit offset to `.eh_frame`.
const HEADER_START: [u8; 2] = [1, 0x1b];

/// The address that ends a stack which was not walked to its root.
const CUT: usize = 0;

/// A loaded image's unwind rules, and its addresses in memory.
type Image = (Module<&'static [u8]>, Range<u64>);

pub struct Unwinder {
    rules: UnwinderNative<&'static [u8], MustNotAllocateDuringUnwind>,
    cache: CacheNative<MustNotAllocateDuringUnwind>,
    images: Vec<Range<u64>>,
}

impl Unwinder {
    /// Makes an unwinder for the images loaded at the program's start, which are never unloaded.
    /// Images that are loaded later stay unknown.
    pub fn for_loaded_images() -> Self {
        unsafe extern "C" fn add(
            info: *mut libc::dl_phdr_info,
            _: usize,
            images: *mut c_void,
        ) -> c_int {
            (*images.cast::<Vec<Image>>()).extend(image(&*info));
            0
        }
        let mut images = Vec::<Image>::new();
        // SAFETY: `add` gets the loader's description of each image, and this pointer.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut images).cast()) };
        let (mut rules, cache) = (UnwinderNative::new(), CacheNative::default());
        let add = |(module, addresses)| {
            rules.add_module(module);
            addresses
        };
        let images = images.into_iter().map(add).collect();
        Self { rules, cache, images }
    }

    /// Adds at most `depth` addresses, leaf first. It may change errno.
    pub fn walk(&mut self, context: &libc::ucontext_t, depth: usize, frames: &mut Vec<usize>) {
        let (pc, registers) = registers(&context.uc_mcontext);
        let mut readable_page = None;
        let mut read = |address: u64| {
            let page = Some(address / PAGE_BYTES);
            if address % 8 != 0 || page != readable_page && !is_readable(address) {
                return Err(());
            }
            readable_page = page;
            // SAFETY: the word is aligned and mapped, and is taken only as a number.
            Ok(unsafe { (address as *const u64).read_volatile() })
        };
        let mut walk = self.rules.iter_frames(pc, registers, &mut self.cache, &mut read);
        for _ in 1..depth {
            let address = match walk.next() {
                Ok(Some(frame)) => frame.address(),
                Ok(None) => return,
                Err(_) => break,
            };
            frames.push(address as usize);
            // Outside the known images there are no unwind rules, so any caller would be a guess.
            if !self.images.iter().any(|image| image.contains(&address)) {
                break;
            }
        }
        frames.push(CUT);
    }
}

/// Tests an address without faulting: Linux reads the new signal mask from it before it refuses the
/// unknown operation.
fn is_readable(address: u64) -> bool {
    // SAFETY: the call always fails, and changes nothing.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0, 8) };
    address != 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
}

#[cfg(target_arch = "x86_64")]
fn registers(saved: &libc::mcontext_t) -> (u64, UnwindRegsNative) {
    let [pc, sp, fp] = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP]
        .map(|register| saved.gregs[register as usize] as u64);
    (pc, UnwindRegsNative::new(pc, sp, fp))
}

/// Return addresses may be signed, in bits that no address uses. Stacks lie highest.
#[cfg(target_arch = "aarch64")]
fn registers(saved: &libc::mcontext_t) -> (u64, UnwindRegsNative) {
    let mask = framehop::aarch64::PtrAuthMask::from_max_known_address(saved.sp | saved.pc);
    let [fp, lr] = [saved.regs[29], saved.regs[30]];
    (saved.pc, UnwindRegsNative::new_with_ptr_auth_mask(mask, lr, saved.sp, fp))
}

/// # Safety
///
/// `info` must come from the loader, for an image that stays loaded.
unsafe fn image(info: &libc::dl_phdr_info) -> Option<Image> {
    let base = info.dlpi_addr;
    let segments = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
    let of_kind = |kind| {
        let chosen = segments.iter().filter(move |segment| segment.p_type == kind);
        chosen.map(|segment| segment.p_vaddr..segment.p_vaddr + segment.p_memsz)
    };
    let bytes = |Range { start, end }: Range<u64>| -> &'static [u8] {
        std::slice::from_raw_parts(base.wrapping_add(start) as *const u8, (end - start) as usize)
    };
    let header = of_kind(libc::PT_GNU_EH_FRAME).next()?;
    let offset = bytes(header.clone()).strip_prefix(&HEADER_START)?.get(2..)?.first_chunk()?;
    let start = (header.start + 4).wrapping_add_signed(i32::from_le_bytes(*offset).into());
    // Nothing says where `.eh_frame` ends, but the header's table leads only to its entries.
    let rules = start..of_kind(libc::PT_LOAD).find(|loaded| loaded.contains(&start))?.end;
    let whole = of_kind(libc::PT_LOAD).next()?.start..of_kind(libc::PT_LOAD).next_back()?.end;
    let sections = ExplicitModuleSectionInfo {
        base_svma: whole.start,
        eh_frame: Some(bytes(rules.clone())),
        eh_frame_svma: Some(rules),
        eh_frame_hdr: Some(bytes(header.clone())),
        eh_frame_hdr_svma: Some(header),
        ..ExplicitModuleSectionInfo::default()
    };
    let addresses = base.wrapping_add(whole.start)..base.wrapping_add(whole.end);
    Some((Module::new(String::new(), addresses.clone(), addresses.start, sections), addresses))
}

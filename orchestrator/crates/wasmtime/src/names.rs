//! Names a guest's frames, in a module or in any of a component's core modules.

use anyhow::Result;
use twinprof_formats::symbols::{SourceFrame, WasmSymbols, own_modules};
use twinprof_model::profile::names;

use super::trace::GuestFrame;

pub struct Names<'a>(Vec<Own<'a>>);

struct Own<'a> {
    index: u32,
    /// The module's offset in the file.
    start: u32,
    symbols: WasmSymbols<'a>,
}

impl<'a> Names<'a> {
    pub fn new(file: &'a [u8]) -> Result<Self> {
        let modules = own_modules(file)?;
        let own = modules.iter().map(|module| {
            Ok(Own { index: module.index, start: module.start as u32, symbols: module.symbols()? })
        });
        Ok(Self(own.collect::<Result<_>>()?))
    }

    pub fn has_debug_info(&self) -> bool {
        self.0.iter().any(|own| own.symbols.has_debug_info())
    }

    pub fn is_adapter(&self, frame: &GuestFrame) -> bool {
        self.own(frame).is_none()
    }

    /// Returns the inline chain at a guest frame, innermost first.
    pub fn frames(&mut self, frame: &GuestFrame) -> Vec<SourceFrame> {
        match self.0.iter_mut().find(|own| own.index == frame.module) {
            Some(own) => own.symbols.frames(frame.function, own.offset(frame)),
            None => vec![SourceFrame::as_written(names::ADAPTER)],
        }
    }

    /// Examines a stack, leaf first, that waits for the host. Returns how many of its frames dead
    /// calls left there, and the name of the host's work. The outermost frame that waits is the
    /// true leaf.
    pub fn host_work(&self, frames: &[GuestFrame]) -> (usize, String) {
        let waits = |(depth, frame): (usize, &GuestFrame)| {
            let own = self.own(frame)?;
            let callee = frames[..depth].iter().rfind(|inner| !self.is_adapter(inner));
            // An import may be another module's export.
            if callee.is_some_and(|callee| callee.module != frame.module) {
                return None;
            }
            Some((depth, own.symbols.host_work_at(own.offset(frame)?)?))
        };
        frames.iter().enumerate().rev().find_map(waits).unwrap_or((0, names::host(None)))
    }

    fn own(&self, frame: &GuestFrame) -> Option<&Own<'a>> {
        self.0.iter().find(|own| own.index == frame.module)
    }
}

impl Own<'_> {
    fn offset(&self, frame: &GuestFrame) -> Option<u32> {
        frame.offset?.checked_sub(self.start)
    }
}

//! Which of V8's compilers makes the code that is measured.

use crate::project::engine_options::{EngineOption, OptionValue};
use crate::project::invocation::Invocation;

pub const OPTION: EngineOption = EngineOption {
    name: "tier",
    help: "Which of V8's compilers makes the code that is measured [default: optimized]",
    value: OptionValue::Choice(&[
        ("optimized", "What V8's own tiering makes of the hot code, with compiling finished"),
        ("baseline", "The baseline compiler alone"),
        ("default", "As V8 chooses by itself, compiling beside the run"),
    ]),
    is_for_recording: false,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Tier {
    Optimized,
    /// Every function is optimized at its first call, with no feedback. That inlines otherwise than
    /// a browser does, so it serves only where no time is taken or nothing is inlined.
    OptimizedAtOnce,
    Baseline,
    Default,
}

impl Tier {
    pub fn of(invocation: &Invocation) -> Self {
        match invocation.engines.get(&OPTION) {
            Some("baseline") => Self::Baseline,
            Some("default") => Self::Default,
            _ => Self::Optimized,
        }
    }

    pub fn flags(self) -> &'static [&'static str] {
        match self {
            // A hot function is compiled on the calling thread, so the warm-up leaves nothing to
            // do.
            Self::Optimized => &["--wasm-sync-tier-up"],
            Self::OptimizedAtOnce => &["--no-liftoff"],
            Self::Baseline => &["--liftoff-only"],
            Self::Default => &[],
        }
    }

    /// Describes the tier. Captures store this, so that those of different tiers are told apart.
    pub fn name(self) -> &'static str {
        match self {
            Self::Optimized => "optimized by its own tiering",
            Self::OptimizedAtOnce => "optimized",
            Self::Baseline => "baseline",
            Self::Default => "default tiering",
        }
    }
}

//! The settings that a search tries, the cheapest and those that most often pay first.

use twinprof_model::profile::{Recipe, Variation};

use super::Goal;

const SIMD: &str = "-Ctarget-feature=+simd128";
const AVX2: &str = "-Ctarget-cpu=x86-64-v3";
/// The settings of cargo's release profile.
const DEFAULTS: [(&str, &str); 4] =
    [("opt-level", "3"), ("lto", "false"), ("codegen-units", "16"), ("panic", "unwind")];

/// The build and the machine, which decide what settings can be tried.
#[derive(Default)]
pub struct Options {
    pub recipe: Recipe,
    pub has_wasm_opt: bool,
    /// cargo gives no LTO to a library that is both a cdylib and an rlib, and that is what ships.
    pub ignores_lto: bool,
    /// This machine can run code for x86-64-v3.
    pub has_avx2: bool,
}

pub enum Step {
    Set(Variation),
    /// Optimizes the hot packages at this level, and everything else for size.
    HotPackagesAt(&'static str),
}

pub fn all(goal: Goal, options: &Options) -> Vec<Step> {
    let Recipe { triple, rustflags, .. } = &options.recipe;
    let is_wasm = triple.starts_with("wasm");
    let (for_speed, for_size) = (goal != Goal::Size, goal != Goal::Speed);
    let set = |key, value| Step::Set(Variation::of_profile(&[(key, value)]));
    let flag =
        |flag: &str| Step::Set(Variation { rustflags: vec![flag.into()], ..Variation::default() });
    let wasm_opt =
        |level: &str| Step::Set(Variation { wasm_opt: Some(level.into()), ..Variation::default() });
    let mentions = |word| rustflags.iter().any(|flag| flag.contains(word));
    let whole_program = Variation::of_profile(
        &[("lto", "\"fat\""), ("codegen-units", "1")][usize::from(options.ignores_lto)..],
    );
    let steps = [
        // This one compiles nothing.
        (is_wasm && options.has_wasm_opt, wasm_opt(if for_speed { "-O3" } else { "-Oz" })),
        (true, Step::Set(whole_program)),
        (is_wasm && !mentions("simd128"), flag(SIMD)),
        // wasm aborts already.
        (!is_wasm, set("panic", "\"abort\"")),
        (for_speed, set("opt-level", "3")),
        (true, set("opt-level", "\"s\"")),
        (for_size, set("opt-level", "\"z\"")),
        (!is_wasm && for_speed && options.has_avx2 && !mentions("target-"), flag(AVX2)),
        (for_speed, Step::HotPackagesAt("3")),
        (for_size, Step::HotPackagesAt("\"s\"")),
        (is_wasm && options.has_wasm_opt && goal == Goal::Balanced, wasm_opt("-Oz")),
        (for_speed, set("opt-level", "2")),
        (!options.ignores_lto, set("lto", "\"thin\"")),
        (true, set("codegen-units", "1")),
    ];
    steps.into_iter().filter_map(|(is_tried, step)| is_tried.then_some(step)).collect()
}

impl Step {
    /// `so_far` with this step, without what the user has set already. `None` if that is nothing
    /// new.
    pub fn after(
        self,
        so_far: &Variation,
        Options { recipe, .. }: &Options,
        hot_packages: impl FnOnce() -> Vec<String>,
    ) -> Option<Variation> {
        let step = match self {
            Self::Set(step) => step,
            Self::HotPackagesAt(level) => {
                let mut step = Variation::of_profile(&[("opt-level", "\"z\"")]);
                let hot = Some(hot_packages()).filter(|hot| !hot.is_empty())?;
                let keys = hot.iter().map(|package| Variation::key_for(package, "opt-level"));
                step.profile.extend(keys.map(|key| (key, level.to_owned())));
                step
            }
        };
        let mut next = so_far.and(&step);
        next.profile.retain(|key, value| {
            let default = DEFAULTS
                .iter()
                .find(|setting| setting.0 == key)
                .filter(|_| recipe.profile != "dev");
            let own = recipe
                .profile_settings
                .get(key)
                .map(|own| &**own)
                .or(default.map(|setting| setting.1));
            let own = own.map(|own| if (&**key, own) == ("lto", "true") { "fat" } else { own });
            own != Some(value.trim_matches('"'))
        });
        (next != *so_far && next != Variation::default()).then_some(next)
    }
}

/// What these settings change besides speed and size.
pub fn consequences(Variation { profile, rustflags, wasm_opt }: &Variation) -> Vec<&'static str> {
    let has_flag = |flag| rustflags.iter().any(|given| given == flag);
    let sentences = [
        (
            profile.contains_key("panic"),
            "With `panic = \"abort\"` a panic ends the process: no destructor runs, and `catch_unwind` \
             catches nothing.",
        ),
        (
            has_flag(SIMD),
            "With simd128 the module loads only from Chrome 91, Firefox 89, Safari 16.4 and Node 16.4.",
        ),
        (has_flag(AVX2), "With x86-64-v3 the program crashes on a processor without AVX2."),
        (
            profile.contains_key("lto") || profile.contains_key("codegen-units"),
            "LTO and fewer codegen units make builds slower.",
        ),
        (
            wasm_opt.is_some(),
            "cargo does not run wasm-opt: add it to the build that you ship, or to wasm-pack's settings.",
        ),
        (
            !profile.is_empty(),
            "A profile holds for all targets of this workspace, and not for crates that depend on yours.",
        ),
    ];
    sentences.into_iter().filter_map(|(holds, sentence)| holds.then_some(sentence)).collect()
}

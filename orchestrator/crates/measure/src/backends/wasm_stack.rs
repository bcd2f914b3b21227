//! Shows where a module failed, on any engine.

const SHOWN_FRAMES: usize = 30;

/// Formats a stack of frames, each a name and the rest of its line. Empty if no frame is shown.
pub fn text(title: &str, leaf_first: impl Iterator<Item = (String, String)>) -> String {
    let frames = leaf_first.skip_while(|(name, _)| is_panic_machinery(name));
    let mut lines = Vec::from_iter(
        frames.take(SHOWN_FRAMES + 1).map(|(name, place)| format!("  {name}{place}")),
    );
    lines.dedup_by(|a, b| a == b && a.contains(twinprof_model::profile::names::ADAPTER));
    if let Some(beyond) = lines.get_mut(SHOWN_FRAMES) {
        "  …".clone_into(beyond);
    }
    if lines.is_empty() { String::new() } else { format!("{title}:\n{}", lines.join("\n")) }
}

/// Whether a frame is among the dozen of std between a panic and its trap, which say nothing about
/// its cause.
pub fn is_panic_machinery(name: &str) -> bool {
    ["core::", "std::", "__rustc::"].iter().any(|start| name.starts_with(start))
        && ["panic", "abort", "backtrace", "unwind"].iter().any(|part| name.contains(part))
        || name.starts_with("panic_abort::")
}

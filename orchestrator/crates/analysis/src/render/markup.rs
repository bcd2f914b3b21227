//! Keeps text as text in HTML and SVG.

use twinprof_model::system::text::printable;

pub fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    entities
        .into_iter()
        .fold(printable(text), |text, (character, entity)| text.replace(character, entity))
}

/// Serializes for a script element, where `</script` and `<!--` take effect even within a string.
pub fn json_in_script(value: &impl serde::Serialize) -> String {
    super::json::compact(value).replace('<', "\\u003c")
}

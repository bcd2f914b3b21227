//! Short forms of a name, which may be ambiguous.

/// Shortens `<slice::Iter as core::Iterator>::next` to `<Iter as Iterator>::next`.
pub fn without_paths_in_brackets(name: &str) -> Option<String> {
    let (qualified, method) = name.strip_prefix('<')?.rsplit_once(">::")?;
    Some(format!("<{}>::{method}", without_paths(qualified)))
}

/// Shortens `alloc::vec::Vec::push` to `Vec::push`, and `<slice::Iter as Iterator>::next` to
/// `Iter::next`.
pub fn last_two_parts(name: &str) -> String {
    if let Some((qualified, method)) =
        name.strip_prefix('<').and_then(|rest| rest.rsplit_once(">::"))
    {
        return format!(
            "{}::{method}",
            without_paths(qualified.split(" as ").next().unwrap_or_default())
        );
    }
    let start = name.rmatch_indices("::").nth(1).map_or(0, |(at, _)| at + 2);
    name[start..].to_owned()
}

fn without_paths(text: &str) -> String {
    let mut kept = String::new();
    for (index, part) in text.split("::").enumerate() {
        let before_word = kept.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
        match index {
            0 => {}
            _ if before_word < kept.len() => kept.truncate(before_word),
            _ => kept += "::",
        }
        kept += part;
    }
    kept
}

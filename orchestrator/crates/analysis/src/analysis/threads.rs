//! Work on a pool's threads has no caller on its stack. This finds those stacks, and the library
//! function that handed over the work where a closure in generic arguments names it.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use twinprof_model::profile::names::{self, Generics};
use twinprof_model::profile::{Function, Namespace, Profile, StackId};

/// The label that twinprof's samplers give the thread that the workload starts on.
const MAIN_THREAD: &str = "main";
/// Where threads begin in glibc and macOS, for files that do not say which thread is the main one.
const THREAD_ENTRIES: [&str; 2] = ["start_thread", "_pthread_start"];

pub fn stacks_on_other_threads(profile: &Profile) -> FxHashSet<StackId> {
    let is_entry =
        Vec::from_iter(profile.functions().iter().map(|f| THREAD_ENTRIES.contains(&&*f.name)));
    let has_entries = is_entry.contains(&true);
    let mut stacks = FxHashSet::default();
    for sample in profile.samples() {
        let label = profile.labels(sample.labels).thread.as_deref();
        let is_other = match label.filter(|_| profile.facts.is_some()) {
            Some(thread) => thread != MAIN_THREAD,
            None => {
                has_entries && profile.frames(sample.stack).any(|f| is_entry[f.function.index()])
            }
        };
        if is_other {
            stacks.insert(sample.stack);
        }
    }
    stacks
}

/// The one library function whose closures are among `function`'s generic arguments. A type of the
/// library there names no function, and legacy mangling has no generic arguments.
pub fn owner_of_closures(
    function: &Function,
    namespace: &Namespace,
    generics: Generics,
) -> Option<String> {
    let name = names::display(function, Generics::Keep);
    let mut owners = BTreeSet::new();
    for (end, _) in name.match_indices("::{closure") {
        let Some(path) = path_ending(&name[..end]).filter(|path| !path.ends_with('}')) else {
            continue;
        };
        // The file makes `display` read the path as Rust.
        let owner = Function { file: ".rs".to_owned(), ..Function::named(path) };
        if namespace.contains(&names::display(&owner, Generics::Drop), "") {
            owners.insert(names::display(&owner, generics));
        }
    }
    owners.pop_first().filter(|_| owners.is_empty())
}

/// The path with which `text` ends, if that is inside an argument list.
fn path_ending(text: &str) -> Option<&str> {
    let mut depth = 0;
    for (at, character) in text.char_indices().rev() {
        match character {
            '>' if !text[..at].ends_with('-') => depth += 1,
            '<' if depth > 0 => depth -= 1,
            '<' | '(' | '[' | ',' | ' ' | '&' if depth == 0 => return Some(&text[at + 1..]),
            _ => {}
        }
    }
    None
}

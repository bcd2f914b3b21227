//! The caveats about the library: parts of it that never ran, and work that is done outside it.

use std::collections::BTreeSet;

use twinprof_model::profile::names::{self, Generics};
use twinprof_model::profile::{Caveat, CaveatKind, Facts, Home};

use super::runs::no_debug_info;
use crate::analysis::scoped::ScopedProfile;

/// A function's shown name, and the file that defines it.
type NameAndFile<'a> = (String, &'a str);

pub fn of_namespace(scoped: &ScopedProfile) -> Vec<Caveat> {
    let ScopedProfile { profile, namespace, .. } = scoped;
    if namespace.modules.is_empty() {
        return Vec::new();
    }
    // A run with no samples has no functions, which is no fault of the namespace.
    let functions: Vec<NameAndFile> = (profile.functions().iter())
        .map(|function| (names::display(function, Generics::Drop), &*function.file))
        .filter(|(name, _)| name != names::NOT_SAMPLED)
        .collect();
    let is_unmatched = |module: &&String| {
        !functions.iter().any(|(name, file)| namespace.module_contains(module, name, file))
    };
    let mut unmatched: Vec<&String> = namespace.modules.iter().filter(is_unmatched).collect();

    // The default namespace takes in several crates, and some are bound to be idle.
    let build = profile.facts.as_ref().map(|facts| &facts.build);
    let is_default =
        build.is_some_and(|build| !build.namespace_given && build.namespace == namespace.modules);
    if functions.is_empty() || is_default && unmatched.len() < namespace.modules.len() {
        unmatched.clear();
    }
    let main_file = build.and_then(|build| build.main_file.as_deref());
    if let Some(file) = main_file.filter(|_| is_default && !unmatched.is_empty()) {
        return vec![library_not_called(&namespace.modules, file, &functions)];
    }
    let mut caveats: Vec<Caveat> =
        unmatched.iter().map(|module| matches_nothing(module, scoped, &functions)).collect();

    // The prebuilt std has debug info even where the user's flags turn theirs off.
    let compiled = profile.functions().iter().filter(|function| !function.system_name.is_empty());
    let mut library =
        compiled.filter(|function| namespace.contains(&function.name, &function.file)).peekable();
    let has_no_files = library.peek().is_some() && library.all(|function| function.file.is_empty());
    caveats
        .extend((has_no_files && build.is_some_and(|build| build.debug_info)).then(no_debug_info));
    caveats
}

fn library_not_called(library: &[String], file: &str, functions: &[NameAndFile]) -> Caveat {
    let has_run = functions
        .iter()
        .any(|(name, defined_in)| name.ends_with("::run") && defined_in.ends_with(file));
    let entry = match file.rsplit_once('.') {
        Some((_, "mjs" | "js" | "cjs")) => "default",
        _ if has_run => "run",
        _ => "main",
    };
    CaveatKind::LibraryNotCalled.says(format!(
        "The workload spends nothing in {}. Call it from `{entry}` in {file}, and record again. \
         `twinprof summary --all` lists what did run.",
        library.join(", ")
    ))
}

fn matches_nothing(module: &str, scoped: &ScopedProfile, functions: &[NameAndFile]) -> Caveat {
    let crates =
        functions.iter().filter_map(|(name, file)| match scoped.namespace.home(name, file)? {
            Home::Crate(name) => Some(name),
            Home::Std => names::crate_of(name),
        });
    let crates: BTreeSet<&str> = crates.filter(|name| !name.starts_with("__")).collect();
    let crates = crates.into_iter().collect::<Vec<_>>().join(", ");
    let statement = format!(
        "The namespace {module} matches no function in this profile. Crates seen: {}.",
        if crates.is_empty() { "none" } else { &crates }
    );
    CaveatKind::NamespaceMatchesNothing
        .says(statement)
        .with_remedy("Choose one with --ns, or list every function with `twinprof summary --all`.")
}

/// Names a dependency that does most of the work. `buckets` are largest first.
pub fn of_buckets(
    buckets: &[(String, i64)],
    total: i64,
    namespace: &[String],
    facts: Option<&Facts>,
) -> Option<Caveat> {
    let (name, value) = buckets.first()?;
    let share = *value as f64 / total as f64;
    let is_dependency = facts?.build.crates.iter().any(|root| root.name == *name);
    (is_dependency && share > 0.5).then(|| {
        CaveatKind::MostlyDependency
            .says(format!("{} of the total is in the dependency {name}.", Caveat::percent(share)))
            .with_remedy(format!(
                "To see its functions, add --ns {},{name} here, or set `namespace` in twinprof.toml.",
                namespace.join(",")
            ))
    })
}

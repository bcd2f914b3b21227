//! Undoes rustc's `--remap-path-prefix` and cargo's `trim-paths` in the paths of source files.

use std::path::{Component, Path, PathBuf};

use twinprof_model::profile::{Function, Profile};

const FLAG: &str = "--remap-path-prefix";

struct Rule {
    from: PathBuf,
    to: PathBuf,
}

/// Gives each function the path that its file has on this machine, where exactly one file fits.
/// Call it while the sources that were built are still there.
pub fn restore_paths(profile: &mut Profile, rustflags: &[String], workspace_root: &Path) {
    let (stated, trimmed) = (stated_rules(rustflags, workspace_root), trim_rules(workspace_root));
    let mut known = rustc_hash::FxHashMap::<String, Vec<PathBuf>>::default();
    profile.rewrite_files(|function| {
        let candidates = known.entry(function.file.clone()).or_insert_with(|| {
            let file = plain(Path::new(&function.file));
            // rustc itself remaps std there, and readers of source know that place.
            if function.file.is_empty() || file.starts_with("/rustc") {
                return Vec::new();
            }
            let found = originals(&file, &stated, Path::is_file);
            if found.is_empty() && !(file.has_root() && file.is_file()) {
                return originals(&file, &trimmed, Path::is_file);
            }
            found
        });
        Some(choose(candidates, function)?.to_string_lossy().into_owned())
    });
}

fn stated_rules(rustflags: &[String], workspace_root: &Path) -> Vec<Rule> {
    let (mut flags, mut rules) = (rustflags.iter(), Vec::new());
    while let Some(flag) = flags.next() {
        let value = match flag.strip_prefix(FLAG) {
            Some("") => flags.next().map(String::as_str),
            Some(rest) => rest.strip_prefix('='),
            None => None,
        };
        // rustc splits at the last `=`. It runs in the workspace's root for the workspace's crates.
        if let Some((from, to)) = value.and_then(|value| value.rsplit_once('=')) {
            rules.push(Rule { from: plain(&workspace_root.join(from)), to: plain(Path::new(to)) });
        }
    }
    rules
}

/// `trim-paths` makes paths relative to the workspace, or to the folder of a registry's crates.
fn trim_rules(workspace_root: &Path) -> Vec<Rule> {
    let home = twinprof_model::system::folders::cargo_home().unwrap_or_default();
    let registries = home.join("registry/src").read_dir().into_iter().flatten().flatten();
    let folders = registries.map(|entry| entry.path()).chain([workspace_root.to_owned()]);
    folders.map(|from| Rule { from, to: PathBuf::new() }).collect()
}

fn plain(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

/// The existing paths that the rules turn into `path`.
fn originals(path: &Path, rules: &[Rule], exists: fn(&Path) -> bool) -> Vec<PathBuf> {
    let found = undo(path, rules, exists);
    if !found.is_empty() {
        return found;
    }
    // DWARF puts the compiler's working folder before a path that a rule has made relative.
    let folders = Vec::from_iter(path.ancestors().skip(1));
    for folder in folders.into_iter().rev().filter(|folder| folder.file_name().is_some()) {
        let Ok(relative) = path.strip_prefix(folder) else { continue };
        let found = undo(relative, rules, exists);
        // Under a rule that leaves nothing, any tail of any path would fit.
        let is_crate = |folder: &Path| folder.join("Cargo.toml").is_file();
        let is_working_folder = || is_crate(folder) || !undo(folder, rules, is_crate).is_empty();
        if !found.is_empty() && !path.is_file() && is_working_folder() {
            return found;
        }
    }
    Vec::new()
}

fn undo(path: &Path, rules: &[Rule], exists: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for (position, rule) in rules.iter().enumerate() {
        let Ok(rest) = path.strip_prefix(&rule.to) else { continue };
        let original = rule.from.join(rest);
        // Of several rules that match, rustc applies the last.
        let is_overruled = rules[position + 1..].iter().any(|r| original.starts_with(&r.from));
        if !rest.has_root() && !is_overruled && exists(&original) {
            found.push(original);
        }
    }
    found
}

/// Picks a function's file. Where rules give two files one path, the right one declares the
/// function at its line.
fn choose<'a>(candidates: &'a [PathBuf], function: &Function) -> Option<&'a PathBuf> {
    if let [only] = candidates {
        return Some(only);
    }
    let line = (function.start_line as usize).checked_sub(1)?;
    let declaration = format!("fn {}", function.name.rsplit("::").next()?);
    let mut defining = candidates.iter().filter(|path| {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        text.lines().nth(line).is_some_and(|line| line.contains(&declaration))
    });
    defining.next().filter(|_| defining.next().is_none())
}

#[cfg(test)]
mod tests {
    use twinprof_model::profile::{Metric, ProfileBuilder};

    use super::*;

    /// `@` stands for a folder with the workspace `ws` and the dependency `deps/dep`.
    fn restored(flags: &str, function: &str, file: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        for (package, source) in [("ws", "fn ours() {}"), ("deps/dep", "fn theirs() {}")] {
            let package = folder.path().join(package);
            std::fs::create_dir_all(package.join("src")).unwrap();
            std::fs::write(package.join("src/lib.rs"), source).unwrap();
            std::fs::write(package.join("Cargo.toml"), "").unwrap();
        }
        let root = folder.path().to_str().unwrap();
        let flags = flags.replace("-R", FLAG);
        let flags = Vec::from_iter(flags.split(' ').map(|flag| flag.replace('@', root)));
        let (mut builder, file) = (ProfileBuilder::default(), file.replace('@', root));
        builder.function(&Function { file, start_line: 1, ..Function::named(function) });
        let mut profile = builder.finish(&Metric::CPU, None);
        restore_paths(&mut profile, &flags, &folder.path().join("ws"));
        profile.functions()[0].file.replace(root, "@")
    }

    #[test]
    fn a_remapped_path_leads_back_to_its_file() {
        for (flags, file) in [
            ("-R=@/ws=/build", "/build/src/lib.rs"),
            ("-O -R @/ws/=/build/", "/build/src/lib.rs"),
            ("-R=@/ws=", "src/lib.rs"),
            ("-R=@/ws=.", "./src/lib.rs"),
            ("-R=@=~", "~/ws/src/lib.rs"),
            ("-R=@=~", "~/deps/dep/~/ws/src/lib.rs"),
            ("-R=src=code", "@/ws/code/lib.rs"),
            ("-R=@=/a -R=@/ws=/b", "/b/src/lib.rs"),
            ("-R=@/ws=/b -R=@=/a", "/a/ws/src/lib.rs"),
            ("-R=@/ws=/same -R=@/deps/dep=/same", "/same/src/lib.rs"),
            ("", "src/lib.rs"),
        ] {
            assert_eq!(restored(flags, "m::ours", file), "@/ws/src/lib.rs", "{flags} on {file}");
        }
        for (flags, file) in [
            ("-R=@/deps= -R=@/ws=", "dep/src/lib.rs"),
            ("-R=@/deps=deps", "@/ws/deps/dep/src/lib.rs"),
            ("-R=@/ws=/same -R=@/deps/dep=/same", "/same/src/lib.rs"),
        ] {
            assert_eq!(restored(flags, "theirs", file), "@/deps/dep/src/lib.rs", "{flags}");
        }
    }

    #[test]
    fn a_path_that_no_rule_made_is_left_alone() {
        for file in ["/rustc/abc/src/lib.rs", "/elsewhere/src/lib.rs", "@/deps/dep/src/lib.rs", ""]
        {
            assert_eq!(restored("-R=@/ws=", "f", file), file);
        }
    }
}

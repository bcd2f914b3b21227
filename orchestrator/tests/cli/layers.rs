//! Holds the source to what the compiler does not: the crates are the layers, and inside each, no
//! modules form a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

type ModulePath = Vec<String>;

/// Each file's module, from its crate's name on, and its code without comments and unit tests.
fn modules() -> Vec<(ModulePath, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = ["src", "crates"].into_iter().flat_map(|it| walkdir::WalkDir::new(root.join(it)));
    let files = files.map(|entry| entry.unwrap().into_path());
    let module = |file: &Path| {
        let name = file.strip_prefix(root).unwrap().with_extension("");
        let name = name.strip_prefix("crates").map_or(Path::new("command").join(&name), Into::into);
        let path = name.iter().map(|part| part.to_str().unwrap().to_owned());
        let text = fs::read_to_string(file).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code = Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//")));
        (
            Vec::from_iter(path.filter(|part| !["mod", "lib", "src"].contains(&&**part))),
            code.join(" "),
        )
    };
    let sources = files.filter(|file| file.extension() == Some("rs".as_ref()));
    let modules = sources.map(|file| module(&file));
    modules.filter(|(path, _)| !path.contains(&"tests".to_owned())).collect()
}

/// Reads one path, or a tree of them in braces, and returns the text after it.
fn read_tree<'a>(mut path: ModulePath, text: &'a str, found: &mut Vec<ModulePath>) -> &'a str {
    if let Some(mut rest) = text.strip_prefix('{') {
        while !rest.trim_start().starts_with('}') {
            rest = read_tree(path.clone(), rest.trim_start(), found);
            rest = rest[rest.find([',', '}']).unwrap()..].trim_start_matches(',');
        }
        return &rest.trim_start()[1..];
    }
    let (name, rest) =
        text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap());
    match name {
        "crate" => path.truncate(1),
        "super" => drop(path.pop()),
        name => path.push(name.to_owned()),
    }
    match rest.strip_prefix("::") {
        Some(rest) => read_tree(path, rest, found),
        None => {
            found.push(path);
            rest
        }
    }
}

/// Pairs of a user and what it uses, each cut off just below the module that holds both.
fn uses() -> BTreeSet<(ModulePath, ModulePath)> {
    let modules = modules();
    let is_module = |path: &[String]| modules.iter().any(|(known, _)| known == path);
    let mut uses = BTreeSet::new();
    for (user, code) in &modules {
        let mut found = Vec::new();
        for (at, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
            if !code[..at].ends_with([':', '$', '_']) {
                read_tree(user.clone(), &code[at..], &mut found);
            }
        }
        for used in found {
            let shared = user.iter().zip(&used).take_while(|(a, b)| a == b).count();
            if let (Some(user), Some(used)) = (user.get(..=shared), used.get(..=shared))
                && is_module(used)
            {
                uses.insert((user.to_vec(), used.to_vec()));
            }
        }
    }
    uses
}

#[test]
fn no_modules_form_a_cycle() {
    let mut left = BTreeMap::<_, BTreeSet<_>>::new();
    for (user, used) in uses() {
        left.entry(user).or_default().insert(used);
    }
    assert!(left.contains_key(&["measure", "capture", "pairs"].map(str::to_owned)[..]));
    while let Some((free, _)) =
        left.iter().find(|(_, used)| !used.iter().any(|it| left.contains_key(it)))
    {
        left.remove(&free.clone());
    }
    let names = Vec::from_iter(left.keys().map(|path| path.join("::")));
    assert!(names.is_empty(), "a cycle is among {names:?}");
}

#[test]
fn the_shared_loops_and_the_instrumenter_name_no_engine() {
    let is_shared = |path: &ModulePath| {
        ["capture", "instrument"].contains(&path.get(1).map_or("", String::as_str))
    };
    let shared = Vec::from_iter(modules().into_iter().filter(|(path, _)| is_shared(path)));
    assert!(shared.len() > 10);
    for (path, code) in shared {
        for engine in ["wasmtime", "v8", "backendname::"] {
            assert!(!code.to_lowercase().contains(engine), "{path:?} names {engine}");
        }
    }
}

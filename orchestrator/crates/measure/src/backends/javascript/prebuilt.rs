//! Opens a package that wasm-pack or npm gave, and gives it glue of the one form that the hosts load:
//! an ES module whose default export instantiates the package, as the web target's does.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use twinprof_formats::symbols::WasmSymbols;
use twinprof_model::profile::{BuildFacts, Namespace};
use twinprof_model::system::scratch::Scratch;
use twinprof_model::system::{files, text};

use super::after_linking::SHIPPED;
use super::js_names::GLUE_FILE;
use crate::project::artifact::{Artifact, PrivateCopy};
use crate::project::source::Source;
use crate::project::{files_in, path_from, wasm_opt};

/// The folder beside the module that has the package's JavaScript as it was given.
pub const GIVEN: &str = "given";
const FOR_BUNDLERS: &str = include_str!("prebuilt/bundler.mjs.in");
const FOR_NODE: &str = include_str!("prebuilt/nodejs.mjs.in");

pub fn open(source: &Source, folder: &Path) -> Result<Artifact> {
    let workload = &source.workload;
    let module = find_module(folder)?;
    let (beside, name) =
        (module.parent().unwrap_or(folder), module.file_name().unwrap_or_default());
    let stem = name.to_string_lossy().trim_end_matches(".wasm").trim_end_matches("_bg").to_owned();
    let (glue, mut served) = glue(beside, &stem)?;
    let snippets = files_in(&beside.join("snippets"));
    served.extend(snippets.iter().cloned());

    let scratch = Scratch::new()?;
    files::write_if_changed(&scratch.file(SHIPPED).join(GLUE_FILE), &glue, 0o644)?;
    // This makes Node load the snippets, which end in `.js`, as ES modules.
    fs::write(scratch.file(SHIPPED).join("package.json"), r#"{"type": "module"}"#)?;
    for (place, originals) in [(SHIPPED, &snippets), (GIVEN, &served)] {
        for original in originals {
            let copy = scratch.file(place).join(path_from(beside, original));
            fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
            fs::copy(original, copy)?;
        }
    }
    let copy = scratch.path().join(name);
    match &workload.build.wasm_opt {
        Some(flags) => wasm_opt::optimize(&module, &copy, flags)?,
        None => _ = fs::copy(&module, &copy)?,
    }
    let bytes = fs::read(&copy)?;
    let symbols = WasmSymbols::new(&bytes)
        .with_context(|| format!("{} is no wasm module", module.display()))?;

    // wasm-pack names the files after the crate.
    let mut namespace = workload.build.namespace.clone();
    namespace.extend((namespace.is_empty() && symbols.names_crate(&stem)).then_some(stem));
    let mut invocation = workload.invocation.clone();
    workload.folder().clone_into(&mut invocation.folder);
    Ok(Artifact {
        files: PrivateCopy::new(&copy, &[SHIPPED, GIVEN].map(|name| scratch.file(name)), None)?
            .into(),
        facts: BuildFacts {
            workload: workload.name.clone(),
            namespace: Namespace::new(&namespace, &[]).modules,
            namespace_given: true,
            revision: if source.is_working_tree() { None } else { source.revision() },
            artifact_bytes: bytes.len() as u64,
            ships: workload.what_ships(),
            ..BuildFacts::default()
        },
        invocation,
        workspace_root: None,
        notes: Vec::new(),
        link: None,
    })
}

/// Finds the one module that is nearest to the top of the folder.
fn find_module(folder: &Path) -> Result<PathBuf> {
    let inside = fs::read_dir(folder)?.flatten().flat_map(|entry| files_in(&entry.path()));
    let mut modules: Vec<PathBuf> =
        inside.filter(|file| file.extension() == Some("wasm".as_ref())).collect();
    let least = modules.iter().map(|file| file.components().count()).min();
    modules.retain(|file| Some(file.components().count()) == least);
    modules.sort();
    let shown = folder.display();
    ensure!(
        !modules.is_empty(),
        "{shown} is no package: it has no NAME_bg.wasm, beside a NAME.js. Name the folder that wasm-pack wrote, or that npm unpacked"
    );
    let list: String = modules.iter().map(|file| format!("\n  {}", file.display())).collect();
    ensure!(modules.len() == 1, "{shown} has several modules; name a folder that has one:{list}");
    Ok(modules.remove(0))
}

/// Returns the glue for the hosts, and the files of it that a user fetches.
fn glue(folder: &Path, stem: &str) -> Result<(String, Vec<PathBuf>)> {
    let entries = ["js", "mjs", "cjs"].map(|extension| folder.join(format!("{stem}.{extension}")));
    let entry = entries.into_iter().find(|file| file.is_file());
    let entry = entry.with_context(|| {
        format!("{} has no glue: {stem}.js is not beside the module", folder.display())
    })?;
    let (code, module_name) = (text::read(&entry)?, format!("{stem}_bg.wasm"));
    let imports_module = |line: &&str| line.starts_with("import ") && line.contains(&module_name);
    if code.lines().any(|line| imports_module(&line)) {
        // Newer versions keep the bindings in a second file, and only join the two in the first.
        let second = Some(folder.join(format!("{stem}_bg.js"))).filter(|file| file.is_file());
        let bindings = second.as_deref().map_or(Ok(code), text::read)?;
        let own = |line| {
            if imports_module(&line) {
                "let wasm;"
            } else if line == "wasm.__wbindgen_start();" {
                ""
            } else {
                line
            }
        };
        let bindings = bindings.lines().map(own).collect::<Vec<_>>().join("\n");
        let adapter = FOR_BUNDLERS
            .replace("GLUE_FILE", &json!(format!("./{GLUE_FILE}")).to_string())
            .replace("STEM", &json!(format!("./{stem}")).to_string());
        Ok((bindings + "\n" + &adapter, [entry].into_iter().chain(second).collect()))
    } else if code.contains("WebAssembly.instantiate")
        && (code.contains("export default") || code.contains("as default"))
    {
        Ok((code, vec![entry]))
    } else if code.contains("WebAssembly.Instance") && code.contains("require(") {
        Ok((FOR_NODE.replacen("BINDINGS", &code, 1), vec![entry]))
    } else {
        bail!(
            "{} is not glue that twinprof knows. It looked for wasm-bindgen's web target (a default export that \
             instantiates), bundler target (an import of {module_name}) and nodejs target (`require` and an instance)",
            entry.display()
        )
    }
}

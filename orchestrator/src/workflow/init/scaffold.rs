//! The files that `init` adds, and its edits to the user's.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cargo_metadata::Metadata;
use toml_edit::{InlineTable, Item, Value};
use twinprof_measure::project::library::{SHIM_PACKAGE, crate_name};
use twinprof_measure::project::toml_file::{self, TomlFile};
use twinprof_measure::project::{config, files_in};
use twinprof_model::system::text;

use super::Request;
use super::library::Library;

const FOLDER: &str = "twinprof";
const WORKLOAD: &str = "twinprof/workload";
pub const WORKLOAD_MAIN: &str = "twinprof/workload/src/main.rs";
const RECIPES: &str = "twinprof/prof.just";

const SHIM: [(&str, &str); 9] = [
    ("Cargo.toml", include_str!("../../../embedded/init/shim.toml")),
    // The user's `cargo fmt --check` must not fail on the shim.
    ("rustfmt.toml", "disable_all_formatting = true\n"),
    ("src/lib.rs", include_str!("../../../embedded/shim/lib.rs")),
    ("src/allocations.rs", include_str!("../../../embedded/shim/allocations.rs")),
    ("src/channel.rs", include_str!("../../../embedded/shim/channel.rs")),
    ("src/live.rs", include_str!("../../../embedded/shim/live.rs")),
    ("src/output.rs", include_str!("../../../embedded/shim/output.rs")),
    ("src/stacks.rs", include_str!("../../../embedded/shim/stacks.rs")),
    ("src/thread.rs", include_str!("../../../embedded/shim/thread.rs")),
];

pub struct Change {
    /// The file's path, relative to the workspace's root.
    pub path: PathBuf,
    pub contents: String,
    /// What to tell the user. `None` for a file that another change's description covers.
    pub description: Option<String>,
}

struct Plan<'a> {
    root: &'a Path,
    changes: Vec<Change>,
    remarks: Vec<String>,
}

/// What is still to be done, and remarks on what is left as it is.
pub fn plan(
    workspace: &Metadata,
    library: &Library,
    request: &Request,
) -> Result<(Vec<Change>, Vec<String>)> {
    let mut plan = Plan {
        root: workspace.workspace_root.as_std_path(),
        changes: Vec::new(),
        remarks: Vec::new(),
    };
    plan.workload(library, local_shim(workspace), request)?;
    plan.membership(workspace)?;
    plan.recipes()?;
    Ok((plan.changes, plan.remarks))
}

/// Replaces the files of the copy that `init` made, where they differ from this version's.
pub fn shim_update(root: &Path) -> Result<Vec<Change>> {
    let folder = Path::new(FOLDER).join("shim");
    ensure!(
        root.join(&folder).join("Cargo.toml").exists(),
        "there is no copy of the shim in {}; `twinprof init` makes one",
        root.join(&folder).display()
    );
    let is_current = |file: &str, contents: &str| {
        text::read(&root.join(&folder).join(file)).is_ok_and(|old| old.lines().eq(contents.lines()))
    };
    let stale = SHIM.into_iter().filter(|(file, contents)| !is_current(file, contents));
    let change = |(file, contents): (&str, &str)| Change {
        path: folder.join(file),
        contents: contents.to_owned(),
        description: Some(format!("Replaced {}", folder.join(file).display())),
    };
    Ok(stale.map(change).collect())
}

impl Plan<'_> {
    fn create(&mut self, path: &str, contents: String, purpose: Option<&str>) -> bool {
        let is_missing = self.root.join(path).symlink_metadata().is_err();
        let description = purpose.map(|purpose| format!("Created {path}: {purpose}"));
        self.changes.extend(is_missing.then(|| Change {
            path: path.into(),
            contents,
            description,
        }));
        is_missing
    }

    fn edit(&mut self, path: &str, contents: String, what: &str) {
        self.changes.push(Change {
            path: path.into(),
            contents,
            description: Some(format!("Changed {path}: {what}")),
        });
    }

    fn path_from_workload(&self, folder: &Path) -> Result<Value> {
        let shared =
            self.root.ancestors().position(|ancestor| folder.starts_with(ancestor)).unwrap_or(0);
        let below = folder.strip_prefix(self.root.ancestors().nth(shared).unwrap_or(self.root))?;
        let path = PathBuf::from_iter(
            std::iter::repeat_n(Path::new(".."), 2 + shared).chain(below.iter().map(Path::new)),
        );
        Ok(InlineTable::from_iter([("path", &*path.to_string_lossy())]).into())
    }

    fn workload(
        &mut self,
        library: &Library,
        shim: Option<&Path>,
        request: &Request,
    ) -> Result<()> {
        let name = library.package.name.as_str();
        let main = include_str!("../../../embedded/init/workload.rs.in")
            .replace("CRATE", &crate_name(library.target));
        let is_new = self.create(WORKLOAD_MAIN, main, Some("the workload"));

        let folder = library.package.manifest_path.as_std_path().parent().unwrap_or(self.root);
        let mut manifest =
            TomlFile::from_text(include_str!("../../../embedded/init/workload.toml").to_owned())?;
        let dependencies = toml_file::table(manifest.document.as_table_mut(), "dependencies")?;
        toml_file::set(dependencies, name, self.path_from_workload(folder)?);
        if let Some(shim) = shim {
            toml_file::set(dependencies, SHIM_PACKAGE, self.path_from_workload(shim)?);
        }
        self.create(
            &format!("{WORKLOAD}/Cargo.toml"),
            manifest.text(),
            Some(&format!("it depends on {name}")),
        );

        // A copy of another version must not be mixed with this one.
        if shim.is_none() && !self.root.join(FOLDER).join("shim/Cargo.toml").exists() {
            for (file, contents) in SHIM {
                let purpose = (file == "Cargo.toml")
                    .then_some("with the rest of that folder, a copy of the shim");
                self.create(&format!("{FOLDER}/shim/{file}"), contents.to_owned(), purpose);
            }
        }

        let mut settings = include_str!("../../../embedded/init/twinprof.toml.in")
            .replace("NAME", &Value::from(name).to_string());
        let target =
            request.wasm_target.iter().map(|triple| format!("target = {}", Value::from(triple)));
        let chosen = Vec::from_iter(
            target.chain(request.native_only.then(|| "native-only = true".to_owned())),
        );
        settings.extend(chosen.iter().map(|line| format!("{line}\n")));
        if !self.create(config::FILE_NAME, settings, Some("what to profile")) {
            let lines = Vec::from_iter(
                is_new
                    .then(|| "package = \"twinprof-workload\"".to_owned())
                    .into_iter()
                    .chain(chosen),
            );
            self.remarks.extend((!lines.is_empty()).then(|| {
                format!(
                    "Left {} as it is. Put under [workloads.NAME] there: {}",
                    config::FILE_NAME,
                    lines.join(" and ")
                )
            }));
        }
        self.remarks.extend((!is_new && request.package.is_some()).then(|| {
            format!(
                "The workload is there already; its libraries are those in {WORKLOAD}/Cargo.toml."
            )
        }));
        Ok(())
    }

    /// Adds the workload to the workspace, so that it is built with the user's profile and lock
    /// file.
    fn membership(&mut self, workspace: &Metadata) -> Result<()> {
        if workspace
            .packages
            .iter()
            .any(|package| package.manifest_path == self.root.join(WORKLOAD).join("Cargo.toml"))
        {
            return Ok(());
        }
        let mut manifest = TomlFile::read(&self.root.join("Cargo.toml"))?;
        let is_new = !manifest.document.contains_key("workspace");
        let table = toml_file::table(manifest.document.as_table_mut(), "workspace")?;
        let patterns = table
            .get("members")
            .and_then(Item::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let takes_every_folder = Vec::from_iter(patterns)
            .iter()
            .any(|pattern| pattern.trim_start_matches("./").starts_with('*'));
        toml_file::push(table, "members", WORKLOAD)?;

        // Crates further down, such as fuzz targets, must go on building by themselves.
        let manifests = if is_new { files_in(self.root) } else { Vec::new() };
        let folders = manifests
            .iter()
            .filter(|file| file.ends_with("Cargo.toml"))
            .filter_map(|file| file.parent()?.strip_prefix(self.root).ok());
        let nested = Vec::from_iter(
            folders.filter(|folder| !folder.as_os_str().is_empty() && !folder.starts_with(FOLDER)),
        );
        let topmost = nested
            .iter()
            .filter(|folder| !folder.ancestors().skip(1).any(|above| nested.contains(&above)));
        for folder in topmost
            .map(|folder| folder.to_string_lossy())
            .chain(takes_every_folder.then_some(FOLDER.into()))
        {
            toml_file::push(table, "exclude", &folder)?;
        }
        let what = if is_new {
            "added a [workspace] with the workload in it"
        } else {
            "added the workload to the workspace's members"
        };
        self.edit("Cargo.toml", manifest.text(), what);
        Ok(())
    }

    fn recipes(&mut self) -> Result<()> {
        let existing = justfile_in(self.root);
        let justfile = existing
            .as_ref()
            .map_or(Ok(String::new()), |name| text::read(&self.root.join(name)))?;

        // just refuses a file in which two recipes have one name, so the user's own win.
        let (mut kept, mut theirs) = (Vec::new(), Vec::new());
        for paragraph in include_str!("../../../embedded/init/prof.just").split("\n\n") {
            match defined_names(paragraph)
                .find(|name| defined_names(&justfile).any(|taken| taken == *name))
            {
                Some((name, _)) => theirs.push(name),
                None => kept.push(paragraph),
            }
        }
        if self.create(RECIPES, kept.join("\n\n"), Some("the `just prof*` recipes"))
            && !theirs.is_empty()
        {
            self.remarks.push(format!(
                "Your justfile keeps its own {}; run twinprof itself for that.",
                theirs.join(", ")
            ));
        }
        let import = format!("import '{RECIPES}'");
        // A new justfile must not hide the recipes of one further up.
        let fallback = if self.root.ancestors().skip(1).any(|folder| justfile_in(folder).is_some())
        {
            "set fallback\n\n"
        } else {
            ""
        };
        match existing {
            Some(_) if justfile.contains(RECIPES) => {}
            Some(name) => self.edit(
                &name,
                text::with_line(&text::with_line(&justfile, ""), &import),
                "it imports them",
            ),
            None => {
                _ = self.create(
                    "justfile",
                    format!("{fallback}{import}\n\n_default:\n    @just --list\n"),
                    Some("it imports them"),
                )
            }
        }
        Ok(())
    }
}

/// The folder of a shim that the workspace has already. cargo cannot lock a second one.
fn local_shim(workspace: &Metadata) -> Option<&Path> {
    let folders = workspace.packages.iter().flat_map(|package| {
        let used = package
            .dependencies
            .iter()
            .map(|dependency| (&*dependency.name, dependency.path.as_deref()));
        used.chain([(package.name.as_str(), package.manifest_path.parent())])
    });
    folders
        .filter(|(name, _)| *name == SHIM_PACKAGE)
        .find_map(|(_, path)| Some(path?.as_std_path()))
}

fn justfile_in(folder: &Path) -> Option<String> {
    let mut names = std::fs::read_dir(folder)
        .ok()?
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    names.find(|name| name.trim_start_matches('.').eq_ignore_ascii_case("justfile"))
}

/// The recipes, aliases and variables of a justfile, each with whether it is a variable.
fn defined_names(justfile: &str) -> impl Iterator<Item = (&str, bool)> {
    let definitions = justfile.lines().filter_map(|line| {
        let is_variable = line.split_once(':')?.1.starts_with('=') && !line.starts_with("alias ");
        let line = ["@", "alias ", "export "]
            .iter()
            .fold(line, |line, start| line.trim_start_matches(start));
        Some((line.split([' ', ':']).next()?, is_variable))
    });
    definitions.filter(|(name, _)| name.starts_with(|c: char| c.is_alphabetic() || c == '_'))
}

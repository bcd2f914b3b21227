//! The inputs of a program's link, kept so that it can be linked again without compiling.
//!
//! With `LLD_REPRODUCE` set, lld writes an archive of every file that it read and of its command
//! line. Other linkers ignore the variable.

use std::fs::{self, File};
use std::io::Seek;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use twinprof_model::system::text::shell_word;

const FOLDER: &str = "links";
/// The file in the archive that holds lld's arguments, with paths relative to its folder.
pub const ARGUMENTS: &str = "response.txt";

/// The open archive, which stays readable when a later build replaces the file.
pub struct SavedLink(File);

impl SavedLink {
    /// Returns the lines that make a wrapper of rustc save the link. cargo may keep several builds
    /// of one target, so each archive is named by its program's path, beside a link to that. Newer
    /// cargos give a program no suffix.
    pub fn for_rustc(target: &str, build_folder: &Path) -> String {
        let name = shell_word(&target.replace('-', "_"));
        let links = shell_word(&build_folder.join(FOLDER).to_string_lossy());
        format!(
            r#"unset suffix made_in
if [ "$CARGO_PRIMARY_PACKAGE" ] && [ "$CARGO_CRATE_NAME" = {name} ]; then
    for word; do
        case $word in extra-filename=*) suffix=${{word#*=}} ;; esac
        [ "$previous" = --out-dir ] && made_in=$word
        previous=$word
    done
fi
if [ "$made_in" ]; then
    program=$made_in/$CARGO_CRATE_NAME$suffix
    link={links}/$(printf %s "$program" | cksum | tr -c 0-9 _)
    export LLD_REPRODUCE="$link.tar"
    mkdir -p {links} && rm -f "$LLD_REPRODUCE" && ln -sf "$program" "$link"
fi
"#
        )
    }

    /// Finds the archive of `program`, which is cargo's hard link to rustc's output. The caller has
    /// locked `build_folder`.
    pub fn find(build_folder: &Path, program: &Path) -> Option<Self> {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let links = fs::read_dir(build_folder.join(FOLDER)).ok()?.flatten();
        let own = links.map(|link| link.path()).find(|path| identity(path) == identity(program))?;
        File::open(own.with_added_extension("tar")).ok().map(Self)
    }

    /// Unpacks the archive, and returns the folder in which lld is to run.
    pub fn unpack(&self, folder: &Path) -> Result<PathBuf> {
        (&self.0).rewind()?;
        tar::Archive::new(&self.0).unpack(folder).context("cannot unpack the link's inputs")?;
        let root = fs::read_dir(folder)?.next().context("the link's archive is empty")??.path();
        let arguments = fs::read_to_string(root.join(ARGUMENTS))?;
        fs::write(
            root.join(ARGUMENTS),
            String::from_iter(arguments.lines().map(restore_run_path)),
        )?;
        Ok(root)
    }
}

/// Makes an `-rpath` absolute again, since lld's archive makes every path relative.
fn restore_run_path(argument: &str) -> String {
    let Some(path) = argument.strip_prefix("-rpath ") else { return format!("{argument}\n") };
    let (quote, path) = path.split_at(usize::from(path.starts_with('"')));
    format!("-rpath {quote}{}{path}\n", if path.starts_with(['/', '$']) { "" } else { "/" })
}

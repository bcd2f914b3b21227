//! Links a program again with its functions and data in a random order, and moves its heap and
//! stack.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use twinprof_formats::symbols::stripped;
use twinprof_model::system::process;
use twinprof_model::system::scratch::Scratch;
use twinprof_platform::{Os, System};

use crate::project::artifact::Artifact;
use crate::project::saved_link::ARGUMENTS;
use crate::project::toolchain::Toolchain;

/// The length of this variable's value moves the stack, which starts below the environment, and
/// through [`PADDING`] the heap.
pub const PADDING_VARIABLE: &str = "TWINPROF_LAYOUT_PADDING";
const PADDING: &str = include_str!("padding.rs.in");
/// The padding's object file. It goes among the saved inputs, whose folder lld takes for the root
/// of every path.
const PADDING_OBJECT: &str = "twinprof-padding.o";
const PAGE_BYTES: usize = 4096;
/// The sections to shuffle. rustc gives each function and each static its own, and constructors
/// keep their order.
const SHUFFLED: [&str; 4] = [".text.*", ".rodata.*", ".data.*", ".bss.*"];

/// Unpacks a link's inputs when the first layout is made.
#[derive(Default)]
pub struct Relinker(OnceCell<Link>);

struct Link {
    lld: PathBuf,
    inputs: PathBuf,
    scratch: Scratch,
}

pub fn padding(seed: u32) -> String {
    "x".repeat(fastrand::Rng::with_seed(seed.into()).usize(..PAGE_BYTES))
}

impl Relinker {
    /// Links the artifact in the layout for `seed`, which must not be 0: lld takes that for no
    /// seed.
    pub fn layout(&self, artifact: &Artifact, seed: u32) -> Result<PathBuf> {
        artifact.files.temporary(&format!("layout-{seed}"), |output| {
            let link = match self.0.get() {
                Some(link) => link,
                None => {
                    let link = Link::new(artifact)?;
                    self.0.get_or_init(|| link)
                }
            };
            let shuffles = SHUFFLED.map(|sections| format!("--shuffle-sections={sections}={seed}"));
            finish(link.command(output).args(shuffles).arg(PADDING_OBJECT))
        })
    }
}

impl Link {
    fn new(artifact: &Artifact) -> Result<Self> {
        let saved = artifact.link.as_ref().filter(|_| Os::HAS_LINUX_TOOLS).with_context(|| {
            format!(
                "only lld can shuffle a program's functions, and this build used another linker. {}",
                Os::SHUFFLING_REMEDY
            )
        })?;
        let scratch = Scratch::within(artifact.files.folder())?;
        let inputs = saved.unpack(&scratch.file("inputs"))?;
        let toolchain = Toolchain::of(&artifact.invocation.folder)?;
        let mut link = Self { lld: PathBuf::new(), inputs, scratch };
        link.compile_padding(&toolchain)?;

        // Only a link that gives the very same program can be trusted to change nothing but the
        // order.
        let (ordinary, again) = (stripped(&artifact.read()?), link.scratch.file("again"));
        for lld in toolchain.bundled_lld().into_iter().chain(["ld.lld".into()]) {
            link.lld = lld;
            if finish(&mut link.command(&again)).is_ok() && stripped(&fs::read(&again)?) == ordinary
            {
                return Ok(link);
            }
        }
        bail!("neither Rust's lld nor an ld.lld on the PATH links the same program again")
    }

    fn command(&self, output: &Path) -> Command {
        let mut lld = Command::new(&self.lld);
        lld.current_dir(&self.inputs).args(["-flavor", "gnu", &format!("@{ARGUMENTS}")]);
        lld.env_remove("LLD_REPRODUCE").args(["--strip-debug", "-o"]).arg(output);
        lld
    }

    fn compile_padding(&self, toolchain: &Toolchain) -> Result<()> {
        let source = self.scratch.file("padding.rs");
        fs::write(&source, PADDING)?;
        let mut rustc = toolchain.compiler();
        rustc.args(["--edition=2021", "--crate-type=lib", "--emit=obj", "-O", "-Cpanic=abort"]);
        finish(rustc.arg(source).arg("-o").arg(self.inputs.join(PADDING_OBJECT)))
    }
}

fn finish(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output = process::output(command.stderr(Stdio::piped()))
        .with_context(|| format!("cannot run {program}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {}", stderr.lines().next().unwrap_or(""));
    Ok(())
}

//! Colour, width and progress, in a pipe and in a terminal.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::process::{Child, Command};

use crate::support::{Outcome, Sandbox};

const ESCAPE: char = '\u{1b}';
const ERASE_LINE: &str = "\u{1b}[2K";

fn stored() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("before.pb.gz", include_bytes!("captures/format-1-before.pb.gz"));
    sandbox.write("after.pb.gz", include_bytes!("captures/format-1-after.pb.gz"));
    sandbox.write(
        "wide.folded",
        "main;解析する関数の名前はとても長くて一行には収まりきらないかもしれません 3\n",
    );
    sandbox
}

/// With stdout and stderr in one terminal, whose other end is returned.
fn start_in_terminal(
    mut command: Command,
    columns: u16,
    variables: &[(&str, &str)],
) -> (Child, File) {
    let mut size = libc::winsize { ws_row: 50, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: it fills in two new descriptors, which nothing else owns.
    let [screen, terminal] = unsafe {
        let (name, modes) = (std::ptr::null_mut(), std::ptr::null_mut());
        assert_eq!(libc::openpty(&mut screen, &mut terminal, name, modes, &raw mut size), 0);
        // Unlike the originals, copies are not passed on to other tests' children.
        [screen, terminal].map(|number| File::from_raw_fd(number).try_clone().unwrap())
    };
    for name in ["CI", "NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "COLUMNS"] {
        command.env_remove(name);
    }
    command.env("TERM", "xterm").envs(variables.iter().copied());
    (command.stdout(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap(), screen)
}

fn rest_of(mut child: Child, mut screen: File) -> String {
    let mut shown = Vec::new();
    // Linux reports the end as an error.
    let _ = screen.read_to_end(&mut shown);
    child.wait().unwrap();
    String::from_utf8_lossy(&shown).replace("\r\n", "\n")
}

fn in_terminal(command: Command, columns: u16, variables: &[(&str, &str)]) -> String {
    let (child, screen) = start_in_terminal(command, columns, variables);
    rest_of(child, screen)
}

#[test]
fn colour_follows_cargos_conventions_and_changes_no_text() {
    let (sandbox, diff) = (stored(), "diff before.pb.gz after.pb.gz");
    let shown = |flags: &str, variables| {
        in_terminal(sandbox.command(&format!("{diff} {flags}")), 100, variables)
    };
    let piped = sandbox.run(diff).succeeded();
    assert!(piped.starts_with("BETTER: wasm instructions -82.2%") && !piped.contains(ESCAPE));
    assert!(piped.lines().last().unwrap().starts_with("Next: twinprof report "));

    let coloured = shown("", &[]);
    assert!(coloured.contains("\u{1b}[32mBETTER:"), "{coloured:?}");
    assert_eq!(anstream::adapter::strip_str(&coloured).to_string(), piped);
    assert_eq!(sandbox.run(&format!("{diff} --color always")).succeeded(), coloured);
    for plain in [
        shown("--color=never", &[]),
        shown("", &[("NO_COLOR", "1")]),
        shown("", &[("TERM", "dumb")]),
    ] {
        assert_eq!(plain, piped);
    }
    for format in ["json", "markdown"] {
        assert!(!shown(&format!("--color always --format {format}"), &[]).contains(ESCAPE));
    }
    assert!(sandbox.run("--color always summary gone").stderr.contains("\u{1b}[31merror:"));
    assert!(!in_terminal(sandbox.command("ab --help --color never"), 100, &[]).contains(ESCAPE));
}

#[test]
fn in_60_columns_every_line_fits_and_no_figure_is_lost() {
    let sandbox = stored();
    for (line, figure) in [
        ("--help", "completions"),
        ("record --help", "--sampler"),
        ("guide", "worse_because"),
        ("summary after.pb.gz", "50.6%"),
        ("summary never-recorded", "error: "),
        ("callers after.pb.gz no_function_has_this_name", "error: "),
        ("summary wide.folded", "100.0%"),
        ("callers after.pb.gz tally", "hashing"),
        ("diff before.pb.gz after.pb.gz", "-8,834,514,944"),
    ] {
        let shown = in_terminal(sandbox.command(line), 60, &[("NO_COLOR", "1")]);
        assert!(shown.contains(figure), "{shown}");
        // A command or one long word stays whole, so that it can be copied.
        for text in
            shown.lines().filter(|text| !text.contains("twinprof ") && text.trim().contains(' '))
        {
            assert!(unicode_width::UnicodeWidthStr::width(text) <= 60, "{line}: {text}");
        }
    }
}

#[test]
fn steps_share_one_line_which_is_gone_at_the_end_and_after_ctrl_c() {
    let sandbox = Sandbox::new();
    let follow = |seconds| {
        sandbox.command(&format!("resources --seconds {seconds} --format json -- sleep 600"))
    };
    let shown = in_terminal(follow(2), 80, &[]);
    let (steps, result) = shown.rsplit_once(ERASE_LINE).unwrap();
    assert!(steps.contains("s left · sleep 600 · following") && !steps.contains('\n'), "{steps:?}");
    serde_json::from_str::<serde_json::Value>(result).unwrap();
    assert!(
        in_terminal(follow(1), 80, &[("TERM", "dumb")]).starts_with("sleep 600 · following\n{")
    );

    let (child, mut screen) = start_in_terminal(follow(500), 80, &[]);
    screen.read_exact(&mut [0; 20]).unwrap();
    let id = rustix::process::Pid::from_child(&child);
    rustix::process::kill_process(id, rustix::process::Signal::INT).unwrap();
    let shown = rest_of(child, screen);
    assert!(shown.rsplit_once(ERASE_LINE).unwrap().1.starts_with("Interrupted."), "{shown:?}");
    let fits_one_line = |drawn: &str| drawn.trim_matches('\r').chars().count() <= 80;
    assert!(shown.split(ERASE_LINE).all(fits_one_line), "{shown:?}");
    assert!(!shown.contains("\u{1b}[?"), "a mode of the terminal was changed: {shown:?}");
}

#[test]
fn a_bare_twinprof_says_what_it_found_and_what_to_run() {
    let sandbox = Sandbox::new();
    sandbox.run("").failed(2, &["Where do I start?"]);
    let next = |manifest: &str| {
        sandbox.package("lib", "mylib", manifest);
        sandbox.write("lib/src/lib.rs", "");
        let found = Outcome::of(sandbox.command("").current_dir(sandbox.path("lib"))).succeeded();
        assert!(found.starts_with("mylib\n"), "{found}");
        found.lines().find_map(|line| line.strip_prefix("Next: twinprof ")).unwrap().to_owned()
    };
    assert_eq!(next(""), "init");
    let package = "[lib]\ncrate-type = [\"cdylib\"]\n[dependencies]\nwasm-bindgen = \"0.2\"\n";
    assert_eq!(next(package), "record both --script bench.mjs");
    sandbox.write("lib/benches/parse.rs", "criterion::criterion_main!(all);");
    assert_eq!(next("[dev-dependencies]\ncriterion = \"0.5\"\n"), "benches");
    sandbox.write("lib/twinprof.toml", "[workloads.only]\n");
    assert_eq!(next(""), "record both");
    assert!(!sandbox.path("lib/Cargo.lock").exists() && !sandbox.path("lib/target").exists());
}

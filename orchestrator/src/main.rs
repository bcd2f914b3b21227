#[cfg(unix)]
fn main() -> std::process::ExitCode {
    twinprof::main()
}

#[cfg(not(unix))]
fn main() {
    compile_error!(
        "twinprof runs on Linux and macOS. On Windows, install it inside WSL: `wsl --install`"
    );
}

fn main() -> std::process::ExitCode {
    twinprof::main()
}

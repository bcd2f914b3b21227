# Flags after a recipe's own arguments go to twinprof: just prof before -w tutorial

set positional-arguments

twinprof := "cargo run --release --package twinprof --"

[private]
default:
    @{{ quote(just_executable()) }} --list --unsorted

# [CAPTURE]: record both back ends, and print both summaries
[no-exit-message]
prof *args:
    @{{ twinprof }} record both "$@"

# [CAPTURE] [perf.data] [perf.txt]: record natively, keep perf's files where asked, print the summary
[no-exit-message]
prof-native *args:
    @{{ quote(just_executable()) }} record native "--perf-data --perf-text" "$@"

# [CAPTURE] [firefox.json]: record in wasmtime, and print the summary
[no-exit-message]
prof-wasm *args:
    @{{ quote(just_executable()) }} record wasm --firefox "$@"

# [CAPTURE]: print a capture's summary
[no-exit-message]
prof-summary *args:
    @{{ twinprof }} summary "$@"

# Show what changed between two captures, given as names or as files
[no-exit-message]
prof-diff before after *flags:
    @{{ twinprof }} diff "$@"

# Check formatting and lints
check:
    cargo fmt --all --check
    cargo clippy --workspace --all-targets --all-features --locked -- --deny warnings
    cargo clippy --workspace --exclude twinprof --all-targets --target wasm32-unknown-unknown --locked -- --deny warnings
    cargo fmt --manifest-path preload/Cargo.toml --check
    cargo clippy --manifest-path preload/Cargo.toml --target-dir target/preload --locked -- --deny warnings
    shellcheck scripts/dev .ci/run .ci/nix/run

# Run all tests, those that need wasm32, perf or Go's pprof included
test *args:
    cargo test --workspace --locked -- --include-ignored "$@"

# [SECTION]...: measure the figures of docs/performance.md
bench *sections:
    cargo bench --package twinprof --features bench-peers --bench figures -- "$@"

# Takes the leading arguments as the capture and then as a value for each of `file_flags`.
[no-exit-message]
[private]
record backend file_flags *args:
    #!/usr/bin/env bash
    shift 2
    words=()
    for flag in "" {{ file_flags }}; do
        [[ $# -gt 0 && $1 != -* ]] || break
        [[ -z $1 ]] || words+=(${flag:+"$flag"} "$1")
        shift
    done
    exec {{ twinprof }} record {{ backend }} "${words[@]}" "$@"

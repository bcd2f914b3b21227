import 'orchestrator/embedded/init/prof.just'

set allow-duplicate-variables
set positional-arguments

twinprof := "cargo run --release --package twinprof --"

# With this workspace's profiles and target folder, another reuses the crates that are already compiled.
shared_build := "--config Cargo.toml --target-dir target"

# The crates that the command is made of.
parts := "platform model formats analysis measure wasmtime"

[private]
default:
    @{{ quote(just_executable()) }} --list --unsorted

# Check formatting, lints and types
check: npm-install
    cargo fmt --all --check
    cargo clippy --workspace --all-targets --all-features --locked -- --deny warnings
    cargo clippy --workspace --exclude twinprof {{ prepend("--exclude twinprof-", parts) }} --all-targets --target wasm32-unknown-unknown --locked -- --deny warnings
    cargo fmt --manifest-path preload/Cargo.toml --check
    cargo clippy --manifest-path preload/Cargo.toml {{ shared_build }} --all-targets --locked -- --deny warnings
    cargo fmt --manifest-path fuzz/Cargo.toml --check
    @# Nothing is linked, so libFuzzer's C++ need not be compiled.
    CUSTOM_LIBFUZZER_PATH=/dev/null cargo clippy --manifest-path fuzz/Cargo.toml {{ shared_build }} --locked -- --deny warnings
    shellcheck scripts/* .ci/run .ci/nix/run
    sed -n '/^```yaml/,/^```$/{/^```/!p;}' docs/github-actions.md | actionlint -
    actionlint .github/workflows/*.yml
    npm run --silent check

# Run clippy for aarch64 Linux and for macOS
check-arm: (clippy-for "aarch64-unknown-linux-gnu") (clippy-for "aarch64-apple-darwin")
    cargo clippy --manifest-path preload/Cargo.toml {{ shared_build }} --target aarch64-unknown-linux-gnu --all-targets --locked -- --deny warnings

# Nothing is linked, so the C parts of wasmtime and zstd need no compiler for the target.
[private]
clippy-for target:
    TARGET_CC=true TARGET_AR=true cargo clippy --package twinprof {{ prepend("--package twinprof-", parts) }} --package twinprof-shim --all-targets --features twinprof-shim/count-allocations --target {{ target }} --locked -- --deny warnings

# Run the aarch64 stack walks under qemu
test-arm:
    scripts/test-arm

# [TARGET]: build a release archive in target/dist
release *target:
    scripts/release "$@"

# [FILTER]...: run every test whose needs this machine meets, and name the others
test *args:
    @# Without the packages, scripts/test names the tests that need them.
    -@{{ quote(just_executable()) }} npm-install
    scripts/test "$@"

# [SECTION]...: measure the figures of docs/performance.md
bench *sections:
    cargo bench --package twinprof --features bench-peers --bench figures -- "$@"

[private]
npm-install:
    @[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund

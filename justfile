import 'orchestrator/embedded/init/prof.just'

set allow-duplicate-variables
set positional-arguments

twinprof := "cargo run --release --package twinprof --"

# With this workspace's profiles and target folder, another reuses the crates that are already compiled.
shared_build := "--config Cargo.toml --target-dir target"

[private]
default:
    @{{ quote(just_executable()) }} --list --unsorted

# Check formatting, lints and types
check: npm-install
    cargo fmt --all --check
    cargo clippy --workspace --all-targets --all-features --locked -- --deny warnings
    cargo clippy --workspace --exclude twinprof --all-targets --target wasm32-unknown-unknown --locked -- --deny warnings
    cargo fmt --manifest-path preload/Cargo.toml --check
    cargo clippy --manifest-path preload/Cargo.toml {{ shared_build }} --locked -- --deny warnings
    cargo fmt --manifest-path fuzz/Cargo.toml --check
    @# Nothing is linked, so libFuzzer's C++ need not be compiled.
    CUSTOM_LIBFUZZER_PATH=/dev/null cargo clippy --manifest-path fuzz/Cargo.toml {{ shared_build }} --locked -- --deny warnings
    shellcheck scripts/* .ci/run .ci/nix/run
    sed -n '/^```yaml/,/^```$/{/^```/!p;}' docs/github-actions.md | actionlint -
    npm run --silent check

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

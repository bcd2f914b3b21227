import 'orchestrator/embedded/init/prof.just'

set allow-duplicate-variables
set positional-arguments

twinprof := "cargo run --release --package twinprof --"

[private]
default:
    @{{ quote(just_executable()) }} --list --unsorted

# Check formatting, lints and types
check: npm-install
    cargo fmt --all --check
    cargo clippy --workspace --all-targets --all-features --locked -- --deny warnings
    cargo clippy --workspace --exclude twinprof --all-targets --target wasm32-unknown-unknown --locked -- --deny warnings
    cargo fmt --manifest-path preload/Cargo.toml --check
    cargo clippy --manifest-path preload/Cargo.toml --target-dir target/preload --locked -- --deny warnings
    cargo fmt --manifest-path fuzz/Cargo.toml --check
    cargo clippy --manifest-path fuzz/Cargo.toml --target-dir target/fuzz --locked -- --deny warnings
    shellcheck scripts/* .ci/run .ci/nix/run
    npm run --silent check

# [FILTER]...: run every test whose needs this machine meets, and name the others
test *args: npm-install
    scripts/test "$@"

# [SECTION]...: measure the figures of docs/performance.md
bench *sections:
    cargo bench --package twinprof --features bench-peers --bench figures -- "$@"

[private]
npm-install:
    @[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund

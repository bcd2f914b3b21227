# Tests on each platform, and for a tag such as v0.2.0 publishes a binary for each.
name: release

on:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  platform:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Ubuntu that is not deprecated, since a binary needs the glibc that it was linked with.
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    env:
      TWINPROF_TEST_OPTIONAL: >-
        a kernel that lets samply record,a kernel that refuses samply,the corpus,Chromium,Linux,perf,Valgrind
    steps:
      - uses: actions/checkout@v5
      - if: github.ref_type == 'tag'
        name: Check that cargo binstall will find this release
        run: |
          cargo metadata --no-deps --format-version 1 | jq --exit-status '.packages[] | select(.name == "twinprof")
            | "v\(.version)" == env.GITHUB_REF_NAME and .repository == "\(env.GITHUB_SERVER_URL)/\(env.GITHUB_REPOSITORY)"'
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.96.0 --profile minimal && rustup default 1.96.0
      - if: runner.os == 'Linux'
        name: Let perf and samply record on this throwaway machine
        run: sudo sysctl kernel.perf_event_paranoid=1
      - run: scripts/dev just test
      - run: scripts/dev just release
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/*.tar.gz
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: platform
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}

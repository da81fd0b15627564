name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # The expected compiler errors in enq-core's tests are this version's.
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  suite:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal -c clippy -c rustfmt
      - uses: mamba-org/setup-micromamba@v2
      # The test matrices are not in the repository.
      - run: bash .ci/run --allow-skips

  feature-sets:
    strategy:
      fail-fast: false
      matrix:
        include:
          # No name means every set of `cargo xtask test-matrix --list`.
          - { os: ubuntu-latest, sets: "" }
          - { os: macos-latest, sets: cpu cpu-host-task level-zero enq-hip }
          - { os: windows-latest, sets: cpu cpu-host-task level-zero enq-hip }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install ${{ env.RUSTUP_TOOLCHAIN }} --profile minimal
      - run: cargo xtask test-matrix ${{ matrix.sets }}

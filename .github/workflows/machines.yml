# The quick tests and a wheel on each kind of machine. The golden files hold each to the same bytes.
name: Machines

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      RUSTUP_TOOLCHAIN: 1.95.0
    steps:
      # Git on Windows would change the ends of lines in the golden files.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal

      - run: cargo test --locked --package bifolio --package bifolio-store
      # Its tests use pipes, links and signals.
      - run: cargo test --locked --package bifolio-cli
        if: runner.os != 'Windows'
      - run: cargo build --locked --package bifolio-cli
        if: runner.os == 'Windows'

      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out wheels
          manylinux: "2_28"
          rust-toolchain: 1.95.0
      - name: Test the wheel
        run: |
          pip install wheels/*.whl duckdb pandas polars pytest
          pytest crates/python/tests/test_{docstrings,golden,reading}.py
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: wheels

  header:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: scripts/generate-header --verify

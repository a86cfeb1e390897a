name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      # Debian 12, whose packages the tests are known to pass with.
      image: python:3.11-bookworm
      # Docker's default filter keeps tools/wine from turning address randomisation off.
      options: --init --security-opt seccomp=unconfined
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  windows:
    runs-on: windows-2025
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install --editable '.[test]'
      - run: grep '^tests' tests/windows.txt | tr -d '\r' | xargs python -m pytest --numprocesses auto -m 'not posix'
      - run: shader-assets build shaders

  macos:
    # The built-in Slang needs macOS 26 on Arm.
    runs-on: macos-26
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: tools/test --quick
      - run: .venv/bin/shader-assets build shaders

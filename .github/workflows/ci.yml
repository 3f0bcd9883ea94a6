name: CI

on:
  push: { branches: [main] }
  pull_request:
  schedule: [{ cron: "43 1 * * *" }]

permissions: { contents: read }

concurrency: { group: "ci-${{ github.ref }}-${{ github.event_name }}", cancel-in-progress: true }

env: { RUSTUP_TOOLCHAIN: 1.95.0 }

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04]
        part: [test, lint, type-check, lab, installs]
        include: [{ runner: windows-2022, part: test }, { runner: macos-15, part: test }]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults: { run: { shell: bash } }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - env: { PART: "${{ matrix.part }}" }
        run: .ci/run "$PART"
      - if: github.event_name == 'schedule' && matrix.part == 'lab'
        run: .ci/real-build

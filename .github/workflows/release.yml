name: Release

on:
  schedule:
    - cron: "17 3 * * *"
  pull_request:
    paths: [targets.toml, "cmake-presets/**", "xtask/src/**", ".github/**"]
  workflow_dispatch:
    inputs:
      ref: &ref
        description: The branch, tag or commit of the source to build, such as pull/12/head
        type: string
        default: ""
      legs: &legs
        description: The legs to build, as globs. A partial set cannot be published, so it needs `rehearse`.
        type: string
        default: "*"
      rehearse: &rehearse
        description: Build without publishing
        type: boolean
        default: false
  workflow_call:
    inputs:
      ref: *ref
      legs: *legs
      rehearse: *rehearse
      tool-repository:
        description: The repository that holds this workflow
        type: string
        required: true
      tool-ref:
        description: The commit of it that is being called
        type: string
        required: true
    secrets:
      release-token:
        description: Publishes instead of GITHUB_TOKEN, where that meets the `workflows` permission trap
        required: false

permissions: {}

concurrency:
  group: sd-xtask-release-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

env:
  PUBLISH: ${{ github.event_name != 'pull_request' && !inputs.rehearse }}

jobs:
  prepare:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: read # pinned pull requests
    outputs:
      wanted: ${{ env.PUBLISH != 'true' || steps.source.outputs.exists != 'true' }}
      publish: ${{ env.PUBLISH }}
      tag: ${{ steps.source.outputs.tag }}
      archive: ${{ steps.source.outputs.archive }}
      compile: ${{ steps.matrix.outputs.compile }}
      build: ${{ steps.matrix.outputs.build }}
      probe: ${{ steps.matrix.outputs.probe }}
    steps:
      - &checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - &checkout-tool
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.tool-repository || github.repository }}
          ref: ${{ inputs.tool-ref || github.sha }}
          path: .sd-xtask
          persist-credentials: false
      - &setup
        uses: ./.sd-xtask/.github/actions/setup
      - id: matrix
        env:
          LEGS: ${{ inputs.legs || '*' }}
        run: |
          sd-xtask check
          sd-xtask matrix --only "$LEGS" --publish "$PUBLISH"
      - id: source
        env:
          GITHUB_TOKEN: ${{ github.token }}
          REF: ${{ inputs.ref }}
        run: sd-xtask source --ref "$REF" --out source --repo "$GITHUB_REPOSITORY"
      - if: env.PUBLISH != 'true' || steps.source.outputs.exists != 'true'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: source
          path: source
          compression-level: 0
          retention-days: 3
          overwrite: true
          if-no-files-found: error

  compile:
    name: ${{ matrix.id }} ${{ matrix.shard }}
    needs: prepare
    if: needs.prepare.outputs.wanted == 'true' && needs.prepare.outputs.compile != ''
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.prepare.outputs.compile) }}
    runs-on: ${{ matrix.runner }}
    container: &container
      image: ${{ matrix.container }} # zizmor: ignore[unpinned-images] targets.toml chooses it
      volumes: ["/usr/local/lib/android:/runner/android", "/usr/share/dotnet:/runner/dotnet"]
    timeout-minutes: ${{ matrix.timeout_minutes }}
    continue-on-error: true # the finishing job compiles whatever a shard did not
    permissions:
      contents: read
    env: &leg
      LEG: ${{ matrix.id }}
      SHARD: ${{ matrix.shard }}
      SOURCE: source/${{ needs.prepare.outputs.archive }}
    steps:
      - *checkout
      - *checkout-tool
      - &setup-leg
        uses: ./.sd-xtask/.github/actions/setup
        with:
          ccache: true
          free-disk: ${{ matrix.free_disk }}
      - &download-source
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: source
          path: source
      - &restore-cache
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: target/sd/cache/ccache
          key: ${{ matrix.cache_key }}${{ needs.prepare.outputs.tag }}+${{ github.run_id }}.${{ github.run_attempt }}
          restore-keys: ${{ matrix.cache_key }}
      - run: sd-xtask build-leg "$LEG" --source "$SOURCE" --release --shard "$SHARD" --objects objects
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: objects+${{ matrix.id }}+${{ matrix.shard }}
          path: objects
          compression-level: 0
          retention-days: 1
          overwrite: true

  build:
    name: ${{ matrix.id }}
    needs: [prepare, compile]
    if: ${{ !cancelled() && needs.prepare.result == 'success' && needs.prepare.outputs.wanted == 'true' }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.prepare.outputs.build) }}
    runs-on: ${{ matrix.runner }}
    container: *container
    timeout-minutes: ${{ matrix.timeout_minutes }}
    permissions:
      contents: read
    env: *leg
    steps:
      - *checkout
      - *checkout-tool
      - *setup-leg
      - *download-source
      - *restore-cache
      - if: matrix.sharded
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: objects+${{ matrix.id }}+*
          merge-multiple: true
          path: objects
      - run: sd-xtask build-leg "$LEG" --source "$SOURCE" --release --objects objects
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: asset-${{ matrix.id }}
          path: dist
          compression-level: 0
          retention-days: 3
          overwrite: true
          if-no-files-found: error
      - if: always()
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: target/sd/cache/ccache
          key: ${{ matrix.cache_key }}${{ needs.prepare.outputs.tag }}+${{ github.run_id }}.${{ github.run_attempt }}

  probe:
    name: probe ${{ matrix.id }}
    needs: [prepare, build]
    # Never for a pull request: GPU runners are usually self-hosted.
    if: ${{ !cancelled() && needs.prepare.result == 'success' && github.event_name != 'pull_request' && needs.prepare.outputs.wanted == 'true' && needs.prepare.outputs.probe != '' }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.prepare.outputs.probe) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: ${{ matrix.timeout_minutes }}
    permissions:
      contents: read
    steps:
      - *checkout
      - *checkout-tool
      - *setup
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: asset-${{ matrix.id }}
          path: dist
      - run: |
          shopt -s nullglob
          sd-xtask probe dist/*.{zip,sdlib} --record
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: asset-${{ matrix.id }}+probe
          path: dist/*.probe.json
          retention-days: 3
          overwrite: true

  publish:
    needs: [prepare, build, probe]
    # A failed leg does not stop this job. `assemble` decides whether the release can do without it.
    if: ${{ !cancelled() && needs.prepare.result == 'success' && needs.prepare.outputs.wanted == 'true' && needs.prepare.outputs.publish == 'true' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write # the release
      id-token: write # the attestation
      attestations: write
      artifact-metadata: write
    steps:
      - *checkout
      - *checkout-tool
      - uses: ./.sd-xtask/.github/actions/setup
        with:
          free-disk: true
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: asset-*
          merge-multiple: true
          digest-mismatch: warn # `assemble` compares hashes itself, and can drop an optional leg
          path: dist
      - env:
          GITHUB_TOKEN: ${{ github.token }}
        run: sd-xtask assemble dist --repo "$GITHUB_REPOSITORY" --previous-release
      - uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        if: ${{ !github.event.repository.private }} # private repositories need Enterprise Cloud
        with:
          subject-checksums: dist/SHA256SUMS
      - env:
          GITHUB_TOKEN: ${{ secrets.release-token || github.token }} # zizmor: ignore[secrets-outside-env] the caller hands it over
        run: sd-xtask publish dist --repo "$GITHUB_REPOSITORY"

  clean:
    needs: publish
    if: ${{ !cancelled() && needs.publish.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      actions: write # deleting artifacts, which is why this is a job of its own
    steps:
      - *checkout
      - *checkout-tool
      - *setup
      - env:
          GITHUB_TOKEN: ${{ github.token }}
        run: sd-xtask clean-artifacts

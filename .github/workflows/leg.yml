name: One leg of a release

on:
  workflow_call:
    inputs:
      build: { type: string, description: The matrix of the leg's one job }
      probe: { type: string, description: "The matrix of its probe, if it has one" }
      rehearse: { type: string }
      tool: { type: string, description: The SHA-256 of the tool that `preflight` handed on }
    secrets:
      RELEASE_TOKEN: &optional { required: false }
      SIGNING_KEY: *optional
      AZURE_CLIENT_ID: *optional
      AZURE_CLIENT_SECRET: *optional
      AZURE_TENANT_ID: *optional
      AZURE_TRUSTED_SIGNING_ACCOUNT_NAME: *optional
      AZURE_CERTIFICATE_PROFILE_NAME: *optional

permissions: { contents: read }

defaults:
  run: { shell: bash }

env:
  SD_XTASK_REHEARSE: ${{ inputs.rehearse }}
  SD_XTASK_PLAN: source/sd-plan.json

jobs:
  # Builds the leg, unless the compiler cache lacks so much that shards would be quicker.
  build:
    name: build on ${{ matrix.runner }}
    strategy: &one-job { matrix: "${{ fromJSON(inputs.build) }}" }
    runs-on: ${{ matrix.runner }}
    container: &container
      image: ${{ matrix.container }} # zizmor: ignore[unpinned-images] targets.toml chooses it
      volumes: ["/usr/local/lib/android:/runner/android", "/usr/share/dotnet:/runner/dotnet"]
    environment: ${{ matrix.environment }}
    timeout-minutes: ${{ matrix.timeout_minutes }}
    outputs: { compile: "${{ steps.build.outputs.compile }}" }
    env: { LEG: "${{ matrix.id }}", FAN_OUT: objects, OBJECTS: "" }
    steps: &build-steps
      - &checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - &checkout-tool
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { repository: "${{ job.workflow_repository }}", ref: "${{ job.workflow_sha }}", path: .sd-xtask, persist-credentials: false }
      - &setup
        uses: ./.sd-xtask/.github/actions/setup
        with: { free-disk: "${{ matrix.free_disk }}" }
      - &download-source
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: source+sd-xtask, path: source }
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with: { path: target/sd/cache/ccache, key: &key "${{ matrix.cache_key }}${{ github.run_id }}.${{ github.run_attempt }}", restore-keys: "${{ matrix.cache_key }}" }
      - if: env.OBJECTS != ''
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { pattern: "objects+${{ matrix.id }}+*", path: objects, merge-multiple: true }
      # The tool hides these secrets from everything that it starts, except the signer.
      - id: build
        env:
          AZURE_CLIENT_ID: ${{ matrix.signs && secrets.AZURE_CLIENT_ID || '' }}
          AZURE_CLIENT_SECRET: ${{ matrix.signs && secrets.AZURE_CLIENT_SECRET || '' }}
          AZURE_TENANT_ID: ${{ matrix.signs && secrets.AZURE_TENANT_ID || '' }}
          AZURE_TRUSTED_SIGNING_ACCOUNT_NAME: ${{ matrix.signs && secrets.AZURE_TRUSTED_SIGNING_ACCOUNT_NAME || '' }}
          AZURE_CERTIFICATE_PROFILE_NAME: ${{ matrix.signs && secrets.AZURE_CERTIFICATE_PROFILE_NAME || '' }}
          SIGNING_KEY: ${{ matrix.signs && secrets.SIGNING_KEY || '' }}
        run: sd-xtask build-leg "$LEG" --release ${FAN_OUT:+--fan-out="$FAN_OUT"} ${OBJECTS:+--objects="$OBJECTS"}
      - if: steps.build.outputs.compile != ''
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: "objects+${{ matrix.id }}+missing", path: objects, retention-days: 7, overwrite: true }
      - if: ${{ !cancelled() && steps.build.outputs.compile == '' }} # a leg that failed the gate leaves a record of why
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: "asset+${{ matrix.id }}+bundle", path: dist, compression-level: 0, retention-days: 7, overwrite: true }
      - if: always() && steps.build.outputs.compile == '' && inputs.rehearse != 'true' # a rehearsal would evict what the next release needs
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with: { path: target/sd/cache/ccache, key: *key }
      - if: always()
        continue-on-error: true # these are only statistics
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: "timings+${{ matrix.id }}", path: target/sd/cache/ccache/*.json, retention-days: 7, overwrite: true }
      - &upload-log
        if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: "log+${{ matrix.id }}+${{ matrix.shard || 'build' }}", path: target/sd/legs/*/build.log, retention-days: 14, overwrite: true }

  compile:
    name: shard ${{ matrix.shard }}
    needs: build
    if: needs.build.outputs.compile != ''
    strategy: { fail-fast: false, matrix: "${{ fromJSON(needs.build.outputs.compile) }}" }
    runs-on: ${{ matrix.runner }}
    container: *container
    timeout-minutes: ${{ matrix.timeout_minutes }}
    continue-on-error: true # the finishing job compiles whatever a shard did not
    env: { LEG: "${{ matrix.id }}", SHARD: "${{ matrix.shard }}" }
    steps:
      - *checkout
      - *checkout-tool
      - *setup
      - *download-source
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: "objects+${{ matrix.id }}+missing", path: objects }
      - run: sd-xtask build-leg "$LEG" --release --shard "$SHARD" --objects objects
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: "objects+${{ matrix.id }}+${{ matrix.shard }}", path: objects, compression-level: 0, retention-days: 7, overwrite: true }
      - *upload-log

  finish:
    name: finish on ${{ matrix.runner }}
    needs: [build, compile]
    if: ${{ !cancelled() && needs.build.outputs.compile != '' }}
    strategy: *one-job
    runs-on: ${{ matrix.runner }}
    container: *container
    environment: ${{ matrix.environment }}
    timeout-minutes: ${{ matrix.timeout_minutes }}
    env: { LEG: "${{ matrix.id }}", FAN_OUT: "", OBJECTS: objects }
    steps: *build-steps

  probe:
    needs: [build, finish]
    if: ${{ !cancelled() && inputs.probe != '' }}
    strategy: { matrix: "${{ fromJSON(inputs.probe) }}" }
    name: probe on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: ${{ matrix.timeout_minutes }}
    steps:
      - *checkout
      - *checkout-tool
      - *setup
      # This also fetches an earlier attempt's record, so that a failure stays a failure.
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: &assets { pattern: "asset+${{ matrix.id }}+*", path: dist, merge-multiple: true }
      - run: shopt -s nullglob; for receipt in dist/*.receipt.json; do sd-xtask probe "${receipt%.receipt.json}" --record || failed=1; done; [ -z "${failed:-}" ]
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: "asset+${{ matrix.id }}+probe", path: dist/*.probe.json, retention-days: 7, overwrite: true }

  # This job alone may write. It reads the bundles, and runs none of their code or the source's.
  upload:
    name: upload ${{ matrix.id }}
    needs: [build, finish, probe]
    if: ${{ !cancelled() }}
    strategy: *one-job
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write # the release's draft
    steps:
      - *checkout
      - *checkout-tool
      - uses: ./.sd-xtask/.github/actions/take-tool
        with: { sha256: "${{ inputs.tool }}" }
      - *download-source
      - id: download
        continue-on-error: true # a large download ends short now and then
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: *assets
      - if: steps.download.outcome == 'failure'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: *assets
      - env:
          LEG: ${{ matrix.id }}
          GITHUB_TOKEN: ${{ secrets.RELEASE_TOKEN || github.token }} # zizmor: ignore[secrets-outside-env] the caller hands it over
        run: sd-xtask upload "$LEG" dist --repo "$GITHUB_REPOSITORY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: "result+${{ matrix.id }}", path: dist/*.json, retention-days: 7, overwrite: true }

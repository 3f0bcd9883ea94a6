name: Release

on:
  schedule:
    - cron: "17 3 * * *"
  pull_request:
    paths: [targets.*, "cmake-presets/**", "xtask/src/**", "xtask/audit/**", ".github/**"]
  workflow_dispatch:
    inputs:
      ref: &ref { type: string, description: "The branch, tag or commit of the source, such as pull/12/head" }
      legs: &legs { type: string, default: "*", description: "The legs to build, as globs. A partial set needs `rehearse`." }
      rehearse: &rehearse { type: boolean, default: false, description: Build and check without signing or publishing }
      min-age-hours: &age { type: string, description: "How old the base release must be, if not as configured" }
      tag: &tag { type: string, description: "The release's tag, if not the derived one" }
  workflow_call:
    inputs:
      ref: *ref
      legs: *legs
      rehearse: *rehearse
      min-age-hours: *age
      tag: *tag
      tool-repository: &ignored { type: string, description: "Ignored. The tool comes from the commit after `uses:`" }
      tool-ref: *ignored
    secrets:
      release-token: &token { required: false, description: "Publishes instead of GITHUB_TOKEN, which cannot tag a commit with other workflow files" }
      RELEASE_TOKEN: *token
      SIGNING_KEY: &signing { required: false, description: For the signer in targets.toml }
      AZURE_CLIENT_ID: *signing
      AZURE_CLIENT_SECRET: *signing
      AZURE_TENANT_ID: *signing
      AZURE_TRUSTED_SIGNING_ACCOUNT_NAME: *signing
      AZURE_CERTIFICATE_PROFILE_NAME: *signing

permissions: {}

concurrency:
  group: sd-xtask-release-${{ github.ref }}-${{ inputs.rehearse && github.run_id || '' }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  SD_XTASK_REHEARSE: ${{ github.event_name == 'pull_request' || inputs.rehearse == true }}

jobs:
  prepare:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: read # pinned pull requests
    outputs:
      wanted: ${{ steps.source.outputs.wanted }}
      legs: ${{ steps.matrix.outputs.build }}
      signers: ${{ steps.matrix.outputs.signers }}
      rehearse: ${{ env.SD_XTASK_REHEARSE }}
    steps:
      - &checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - &checkout-tool
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { repository: "${{ job.workflow_repository }}", ref: "${{ job.workflow_sha }}", path: .sd-xtask, persist-credentials: false }
      - &setup
        uses: ./.sd-xtask/.github/actions/setup
      - &restore-timings
        continue-on-error: true # these are only statistics
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with: { path: target/sd/cache/ccache, key: &timings "timings+${{ github.run_id }}.${{ github.run_attempt }}", restore-keys: timings+ }
      - id: source
        env:
          GITHUB_TOKEN: ${{ github.token }}
          REF: ${{ inputs.ref }}
          LEGS: ${{ inputs.legs || '*' }}
          AGE: ${{ inputs.min-age-hours }}
          TAG: ${{ inputs.tag }}
        run: |
          [ "$SD_XTASK_REHEARSE" != true ] || sd-xtask check
          sd-xtask source --out source --repo "$GITHUB_REPOSITORY" --allow-skip --only "$LEGS" --ref "$REF" ${AGE:+--min-age-hours="$AGE"} ${TAG:+--tag="$TAG"}
      - id: matrix
        if: steps.source.outputs.wanted == 'true'
        run: sd-xtask matrix --plan source/sd-plan.json
      - if: steps.source.outputs.wanted == 'true'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: source+sd-xtask, path: source, compression-level: 0, retention-days: 7, overwrite: true, if-no-files-found: error }

  # `preflight` and `signer` stop the run if a required leg cannot be built. For an optional leg they only warn.
  preflight:
    needs: prepare
    if: needs.prepare.outputs.wanted == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write # the release's draft
    outputs: { tool: "${{ steps.tool.outputs.sha256 }}" }
    steps:
      - *checkout
      - *checkout-tool
      # No job that may write restores a cache, so this job hands its tool on to the others.
      - uses: ./.sd-xtask/.github/actions/setup
        with: { cache: false }
      - id: tool
        run: echo "sha256=$(sha256sum .sd-xtask-install/bin/sd-xtask | cut -d ' ' -f 1)" >>"$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: tool+sd-xtask, path: .sd-xtask-install/bin/sd-xtask, include-hidden-files: true, retention-days: 7, overwrite: true }
      - &download-source
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: source+sd-xtask, path: source }
      - env: &publisher
          GITHUB_TOKEN: ${{ secrets.release-token || secrets.RELEASE_TOKEN || github.token }} # zizmor: ignore[secrets-outside-env] the caller hands it over
        run: sd-xtask preflight --try downloads,token --plan source/sd-plan.json --repo "$GITHUB_REPOSITORY"

  signer:
    name: try the signer on ${{ matrix.runner }}
    needs: prepare
    if: needs.prepare.outputs.signers != ''
    strategy: { fail-fast: false, matrix: "${{ fromJSON(needs.prepare.outputs.signers) }}" }
    runs-on: ${{ matrix.runner }}
    environment: ${{ matrix.environment }}
    timeout-minutes: 20
    permissions: { contents: read }
    steps:
      - *checkout
      - *checkout-tool
      - *setup
      - *download-source
      - shell: bash
        env:
          LEGS: ${{ matrix.id }}
          AZURE_CLIENT_ID: ${{ secrets.AZURE_CLIENT_ID }}
          AZURE_CLIENT_SECRET: ${{ secrets.AZURE_CLIENT_SECRET }}
          AZURE_TENANT_ID: ${{ secrets.AZURE_TENANT_ID }}
          AZURE_TRUSTED_SIGNING_ACCOUNT_NAME: ${{ secrets.AZURE_TRUSTED_SIGNING_ACCOUNT_NAME }}
          AZURE_CERTIFICATE_PROFILE_NAME: ${{ secrets.AZURE_CERTIFICATE_PROFILE_NAME }}
          SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
        run: sd-xtask preflight "$LEGS" --try signers --plan source/sd-plan.json

  # Each leg is a workflow of its own, so that it waits only for its own shards.
  leg:
    name: ${{ matrix.id }}
    needs: [prepare, preflight, signer]
    if: ${{ !cancelled() && needs.preflight.result == 'success' && needs.signer.result != 'failure' && needs.prepare.outputs.legs != '' }}
    strategy: { fail-fast: false, matrix: "${{ fromJSON(needs.prepare.outputs.legs) }}" }
    permissions:
      contents: write # only the job `upload` takes this
    uses: ./.github/workflows/leg.yml
    # By name, because `inherit` passes nothing to another owner's workflow.
    secrets:
      RELEASE_TOKEN: ${{ secrets.release-token || secrets.RELEASE_TOKEN }}
      AZURE_CLIENT_ID: ${{ secrets.AZURE_CLIENT_ID }}
      AZURE_CLIENT_SECRET: ${{ secrets.AZURE_CLIENT_SECRET }}
      AZURE_TENANT_ID: ${{ secrets.AZURE_TENANT_ID }}
      AZURE_TRUSTED_SIGNING_ACCOUNT_NAME: ${{ secrets.AZURE_TRUSTED_SIGNING_ACCOUNT_NAME }}
      AZURE_CERTIFICATE_PROFILE_NAME: ${{ secrets.AZURE_CERTIFICATE_PROFILE_NAME }}
      SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
    with:
      build: ${{ matrix.build }}
      probe: ${{ matrix.probe }}
      rehearse: ${{ needs.prepare.outputs.rehearse }}
      tool: ${{ needs.preflight.outputs.tool }}

  publish:
    needs: [preflight, signer, leg]
    # A failed leg does not stop this job. `assemble` decides whether the release can do without it.
    if: ${{ !cancelled() && needs.preflight.result == 'success' && needs.signer.result != 'failure' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write # the release
      id-token: write # the attestation
      attestations: write
    steps:
      - *checkout
      - *checkout-tool
      - &take-tool
        uses: ./.sd-xtask/.github/actions/take-tool
        with: { sha256: "${{ needs.preflight.outputs.tool }}" }
      - *download-source
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { pattern: result+*, path: dist, merge-multiple: true }
      - id: assemble
        env: { GITHUB_TOKEN: "${{ github.token }}" }
        run: sd-xtask assemble dist --plan source/sd-plan.json --repo "$GITHUB_REPOSITORY" --previous-release
      # A private repository can attest only with Enterprise Cloud.
      - id: attest
        if: env.SD_XTASK_REHEARSE != 'true' && steps.assemble.outputs.built != '0' && !github.event.repository.private
        continue-on-error: true # the last step reports a failure
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with: { subject-checksums: dist/sd-built.sha256 }
      - env: *publisher
        run: sd-xtask publish dist --repo "$GITHUB_REPOSITORY"
      - if: steps.assemble.outputs.absent != ''
        env: { ABSENT: "${{ steps.assemble.outputs.absent }}" }
        run: echo "::error::The release lacks $ABSENT. Re-run the failed jobs, or wait for the next run." && exit 1
      - if: steps.attest.outcome == 'failure'
        run: echo "::error::The release is public, but has no attestation. See the step above for the cause." && exit 1

  # The next run sizes its shards by the timings, which a failed leg has measured too.
  timings:
    needs: [prepare, leg]
    if: ${{ !cancelled() && needs.prepare.outputs.wanted == 'true' && needs.prepare.outputs.rehearse != 'true' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - *restore-timings
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { pattern: timings+*, path: target/sd/cache/ccache, merge-multiple: true }
        continue-on-error: true
      - uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with: { path: target/sd/cache/ccache, key: *timings }

  # After a failure the artifacts stay, because a re-run needs them.
  clean:
    needs: [prepare, preflight, publish, timings]
    if: ${{ !cancelled() && needs.publish.result == 'success' && needs.prepare.outputs.rehearse != 'true' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      actions: write # deleting artifacts, which is why this is a job of its own
    steps:
      - *checkout-tool
      - *take-tool
      - env: { GITHUB_TOKEN: "${{ github.token }}" }
        run: sd-xtask clean-artifacts

name: Prebuilts

on:
  schedule: [{ cron: "17 3 * * *" }] # follower
  push: { tags: ["@PREFIX@[0-9]*"] } # author
  release: { types: [published] } # author
  pull_request: { paths: [targets.*, "cmake-presets/**", .github/workflows/prebuilts.yml] }
  workflow_dispatch:
    inputs:
      ref: { type: string, description: "The branch, tag or commit of the source, such as pull/12/head" }
      legs: { type: string, default: "*", description: "The legs to build, as globs. A partial set needs `rehearse`." }
      rehearse: { type: boolean, default: false, description: Build and check without signing or publishing }
      min-age-hours: { type: string, description: "How old the base release must be, if not as configured" } # follower
      tag: { type: string, description: "The release's tag, if not the derived one" }

permissions: {}

jobs:
  release:
    # Until the repository's variable PUBLISH_PREBUILTS is true, every run is a rehearsal.
    if: github.event_name != 'schedule' || vars.PUBLISH_PREBUILTS == 'true' # follower
    uses: @TOOL@
    with:
      rehearse: ${{ inputs.rehearse == true || vars.PUBLISH_PREBUILTS != 'true' }}
      legs: ${{ inputs.legs }}
      ref: ${{ inputs.ref }} # follower
      tag: ${{ inputs.tag }} # follower
      min-age-hours: ${{ inputs.min-age-hours }} # follower
      ref: ${{ inputs.ref || github.ref }} # author
      tag: ${{ inputs.tag || (github.ref_type == 'tag' && !inputs.ref && github.ref_name) || '' }} # author
    permissions:
      contents: write # the release
      pull-requests: read # pinned pull requests
      id-token: write # the attestation
      attestations: write
      actions: write # deleting the run's artifacts
    secrets:
      release-token: ${{ secrets.RELEASE_TOKEN }}

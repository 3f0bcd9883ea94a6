name: Prebuilts

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      ref:
        description: The branch, tag or commit to build, such as pull/12/head
        type: string
        default: ""
      rehearse:
        description: Build without publishing
        type: boolean
        default: false

permissions: {}

jobs:
  release:
    uses: @REPOSITORY@/.github/workflows/release.yml@@REF@
    with:
      tool-repository: @REPOSITORY@
      tool-ref: "@REF@"
      ref: ${{ inputs.ref }}
      rehearse: ${{ inputs.rehearse == true }}
    permissions:
      contents: write # the release
      pull-requests: read # pinned pull requests
      id-token: write # the attestation
      attestations: write
      artifact-metadata: write
      actions: write # deleting the run's artifacts

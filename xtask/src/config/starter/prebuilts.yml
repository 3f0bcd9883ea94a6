name: Prebuilts

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      ref: { type: string, description: "The branch, tag or commit of the source, such as pull/12/head" }
      legs: { type: string, default: "*", description: "The legs to build, as globs. A partial set needs `rehearse`." }
      rehearse: { type: boolean, default: false, description: Build and check without signing or publishing }
      min-age-hours: { type: string, description: "How old the base release must be, if not as configured" }
      tag: { type: string, description: "The release's tag, if not the derived one" }

permissions: {}

jobs:
  release:
    # To update the tool, change this commit and `tool-ref` together.
    uses: @REPOSITORY@/.github/workflows/release.yml@@REF@
    with:
      tool-repository: @REPOSITORY@
      tool-ref: "@REF@"
      ref: ${{ inputs.ref }}
      legs: ${{ inputs.legs }}
      rehearse: ${{ inputs.rehearse == true }}
      min-age-hours: ${{ inputs.min-age-hours }}
      tag: ${{ inputs.tag }}
    # All are optional. The signer's are read only if a leg in targets.toml has one.
    secrets:
      release-token: ${{ secrets.RELEASE_TOKEN }}
      AZURE_CLIENT_ID: ${{ secrets.AZURE_CLIENT_ID }}
      AZURE_CLIENT_SECRET: ${{ secrets.AZURE_CLIENT_SECRET }}
      AZURE_TENANT_ID: ${{ secrets.AZURE_TENANT_ID }}
      AZURE_TRUSTED_SIGNING_ACCOUNT_NAME: ${{ secrets.AZURE_TRUSTED_SIGNING_ACCOUNT_NAME }}
      AZURE_CERTIFICATE_PROFILE_NAME: ${{ secrets.AZURE_CERTIFICATE_PROFILE_NAME }}
      SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
    permissions:
      contents: write # the release
      pull-requests: read # pinned pull requests
      id-token: write # the attestation
      attestations: write
      actions: write # deleting the run's artifacts

name: Release the tool

on:
  push: { tags: ["v*"] }

permissions: { contents: read }

defaults:
  run: { shell: bash }

env:
  RUSTUP_TOOLCHAIN: 1.95.0
  # `init` writes these two into a caller's workflow.
  SD_XTASK_REPOSITORY: ${{ github.repository }}
  SD_XTASK_COMMIT: ${{ github.sha }}

jobs:
  build:
    strategy:
      matrix:
        include:
          # The program needs only glibc 2.17. It is not static, because a static program cannot load a bundle's plugins.
          - { runner: ubuntu-24.04, options: &old-glibc --zig --compatibility manylinux2014 }
          - { runner: ubuntu-24.04-arm, options: *old-glibc }
          - { runner: windows-2022, rustflags: &static-runtime -C target-feature=+crt-static }
          - { runner: windows-11-arm, rustflags: *static-runtime }
          - { runner: macos-15 }
          - { runner: macos-15-intel }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - &checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - &rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - env: { OPTIONS: "${{ matrix.options }}", RUSTFLAGS: "${{ matrix.rustflags }}" }
        run: |
          read -ra options <<<"--release --strip $OPTIONS"
          .ci/dist dist "${options[@]}"
          tar -xzf dist/*.tar.gz
          [ "$(./sd-xtask --version)" = "sd-xtask ${GITHUB_REF_NAME#v}" ]
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: "${{ matrix.runner }}", path: dist, if-no-files-found: error }

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: tool-release
    permissions:
      contents: write # the release
      id-token: write # the attestation, and the Python index's trusted publishing
      attestations: write
    steps:
      - *checkout
      - *rust
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { path: dist, merge-multiple: true }
      - run: cd dist && sha256sum sd* >SHA256SUMS && echo "$GITHUB_SHA" >COMMIT
      - uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with: { subject-checksums: dist/SHA256SUMS }
      - env: { GH_TOKEN: "${{ github.token }}" }
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --latest=false --notes-file CHANGELOG.md
      - if: vars.PUBLISH_PACKAGES == 'true'
        env: { CARGO_REGISTRY_TOKEN: "${{ secrets.CARGO_REGISTRY_TOKEN }}" }
        # cargo-binstall finds the release through the crate's `repository`.
        run: | # zizmor: ignore[use-trusted-publishing] a crate's first version needs a token
          pipx run uv==0.12.21 publish --trusted-publishing always dist/*.whl
          sed -i "/^license = /a repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" xtask/{.,audit}/Cargo.toml
          cargo publish --locked --workspace --allow-dirty

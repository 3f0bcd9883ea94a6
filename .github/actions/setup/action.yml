name: Set up sd-xtask
description: Puts sd-xtask on PATH, as released for the commit that holds this action, or else built from that commit.

inputs:
  free-disk: { default: "false", description: "Whether to delete the runner image's large, unused SDKs if the disk is short" }
  cache: { default: "true", description: "Whether to use the Actions cache, which a job that runs the source's code can write" }

runs:
  using: composite
  steps:
    - name: Equip a bare container
      if: job.container.id != ''
      shell: bash
      env:
        DEBIAN_FRONTEND: noninteractive
      # An image without apt must bring these packages itself.
      run: |
        command -v apt-get >/dev/null || exit 0
        apt-get update
        apt-get install --yes --no-install-recommends build-essential ca-certificates curl git python3-pip zstd

    - name: Free disk
      if: inputs.free-disk == 'true' && runner.environment == 'github-hosted' && runner.os == 'Linux'
      shell: bash
      env:
        CONTAINER: ${{ job.container.id }}
      # A container sees the runner's disk only through its volumes.
      run: |
        (($(df --output=avail --block-size=1G . | tail -n 1) < 60)) || exit 0
        if [ -n "$CONTAINER" ]; then
          rm -rf /runner/android/* /runner/dotnet/*
        else
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
        fi

    - name: Install qemu-user, with which the gate tries old processors
      if: runner.os == 'Linux' && (github.job == 'build' || github.job == 'finish')
      continue-on-error: true # the gate then says that it could not
      shell: bash
      run: |
        command -v "qemu-$(uname -m)" >/dev/null && exit
        as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
        as_root apt-get update
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends qemu-user

    - name: Download the released tool
      id: download
      shell: bash
      env:
        RELEASES: ${{ github.server_url }}/${{ job.workflow_repository }}/releases/download
        COMMIT: ${{ job.workflow_sha }}
      run: bash "$GITHUB_ACTION_PATH/download.sh" .sd-xtask-install/bin || echo "missing=true" >>"$GITHUB_OUTPUT"

    - name: Identify the tool
      id: tool
      if: steps.download.outputs.missing && inputs.cache == 'true'
      shell: bash
      # The tool has a copy of targets.toml and the presets built in. Where the run reads those same files, the copy is unused.
      run: |
        cd "$GITHUB_ACTION_PATH/../../.."
        sources=(Cargo.* xtask/build.rs xtask/{.,audit}/{Cargo.toml,src})
        cmp -s targets.toml "$GITHUB_WORKSPACE/targets.toml" || sources+=(targets.toml cmake-presets)
        hash=$(find "${sources[@]}" -type f | sort | git hash-object --stdin-paths | git hash-object --stdin)
        echo "key=sd-xtask-$RUNNER_OS-$RUNNER_ARCH-$(cc -dumpversion 2>/dev/null)-$hash" >>"$GITHUB_OUTPUT"

    - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      id: cache
      if: steps.tool.outputs.key
      with: { path: .sd-xtask-install, key: "${{ steps.tool.outputs.key }}" }

    - name: Build the tool
      if: steps.download.outputs.missing && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        PATH=$PATH:$HOME/.cargo/bin
        command -v cargo || curl --proto '=https' --retry 5 --fail --silent --show-error https://sh.rustup.rs | sh -s -- -y --profile minimal --no-modify-path
        CARGO_INCREMENTAL=0 cargo install --locked --debug --path "$GITHUB_ACTION_PATH/../../../xtask" --root .sd-xtask-install

    - if: steps.tool.outputs.key && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with: { path: .sd-xtask-install, key: "${{ steps.tool.outputs.key }}" }

    - name: Put it on PATH
      shell: bash
      run: echo "$GITHUB_WORKSPACE/.sd-xtask-install/bin" >>"$GITHUB_PATH" # zizmor: ignore[github-env] a fixed path

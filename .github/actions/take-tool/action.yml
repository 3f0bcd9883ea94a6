name: Take sd-xtask from preflight
description: Puts sd-xtask on PATH in a job that may write. Any job can replace a cache or an artifact, but not another job's output.

inputs:
  sha256: { required: true, description: The output `tool` of the job `preflight` }

runs:
  using: composite
  steps:
    - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with: { name: tool+sd-xtask, path: .sd-xtask-install/artifact }
    - shell: bash
      env: { SHA256: "${{ inputs.sha256 }}" }
      run: | # zizmor: ignore[github-env] a fixed path
        cd .sd-xtask-install
        if ! sha256sum --check --quiet <<<"$SHA256  artifact/sd-xtask"; then
          echo "::error::The artifact tool+sd-xtask is not the tool that preflight handed on. Review the source that this run built." && exit 1
        fi
        install -D artifact/sd-xtask bin/sd-xtask
        echo "$PWD/bin" >>"$GITHUB_PATH"

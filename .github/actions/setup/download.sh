#!/usr/bin/env bash
# Unpacks the released tool into the folder $1. Fails unless $RELEASES has one that was built from $COMMIT.
set -euo pipefail
version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$(dirname "$0")/../../../xtask/Cargo.toml")
case $RUNNER_ARCH in X64) target=x86_64 ;; *) target=aarch64 ;; esac
case $RUNNER_OS in Linux) target+=-unknown-linux-gnu ;; Windows) target+=-pc-windows-msvc ;; *) target+=-apple-darwin ;; esac
fetch() { curl --fail --silent --location --retry 3 --max-time 120 "$RELEASES/v$version/$1" "${@:2}"; }

[ "$(fetch COMMIT)" = "$COMMIT" ]
mkdir -p "$1"
cd "$1"
archive=sd-xtask-$target.tar.gz
fetch "$archive" --output "$archive"
hash=$(openssl dgst -sha256 -r "$archive")
grep --quiet "^${hash%% *}  $archive$" <<<"$(fetch SHA256SUMS)"
tar -xzf "$archive"

#!/usr/bin/env bash
# Stands in for GitHub's own actions. Its argument is the action's name, and the inputs are in
# variables such as IN_path. Artifacts and caches are folders below $STORE.
# shellcheck disable=SC2154
set -euo pipefail
shopt -s nullglob globstar
artifacts=$STORE/artifacts/$GITHUB_RUN_ID

case $1 in
  checkout)
    git init --quiet "${IN_path:-.}"
    cd "${IN_path:-.}"
    git fetch --quiet --depth=1 "$GITHUB_SERVER_URL/${IN_repository:-$GITHUB_REPOSITORY}" "${IN_ref:-$GITHUB_SHA}"
    git checkout --quiet FETCH_HEAD
    ;;
  upload-artifact)
    # shellcheck disable=SC2206
    if [ -d "$IN_path" ]; then found=("$IN_path"/*); else found=($IN_path); fi
    if [ ! -e "${found[0]:-}" ]; then
      echo "no files were found at $IN_path"
      [ "$IN_if_no_files_found" != error ]
      exit
    fi
    if [ "$IN_overwrite" = true ]; then rm -rf "${artifacts:?}/$IN_name"; fi
    mkdir -p "$artifacts"
    mkdir "$artifacts/$IN_name"
    # As on GitHub, an artifact does not keep the files' modes.
    cp -r --no-preserve=mode "${found[@]}" "$artifacts/$IN_name"
    ;;
  download-artifact)
    # A name that does not exist fails, and a pattern that matches nothing does not.
    for artifact in "$artifacts"/${IN_name:-$IN_pattern}; do
      mkdir -p "$IN_path"
      cp -r "$artifact/." "$IN_path"
    done
    ;;
  cache/restore)
    if [ -d "$STORE/caches/$IN_key" ]; then
      echo cache-hit=true >>"$GITHUB_OUTPUT"
    fi
    for saved in "$STORE/caches/${IN_restore_keys:-$IN_key}"*; do newest=$saved; done
    if [ -n "${newest:-}" ]; then mkdir -p "$IN_path" && cp -r "$newest/." "$IN_path"; fi
    ;;
  cache/save)
    # As on GitHub, a cache appears whole, and the first job to save a key wins.
    if [ -d "$IN_path" ]; then
      mkdir -p "$STORE/caches"
      copy=$(mktemp -d -p "$STORE")
      cp -r "$IN_path/." "$copy"
      mv -T "$copy" "$STORE/caches/$IN_key" || true
    fi
    ;;
  attest)
    cat "$IN_subject_checksums" >>"$artifacts.attested"
    ;;
esac

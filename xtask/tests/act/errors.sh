# shellcheck shell=bash
# bash reads this file before each step. act can lose the last output of a step that fails, so each
# error that a workflow prints also goes to a file.
echo() {
  if [[ ${1:-} == ::error::* ]]; then
    builtin echo "$1" >>"$STORE/artifacts/$GITHUB_RUN_ID.errors"
  fi
  builtin echo "$@"
}

#!/usr/bin/env bash
# Stands on a job's PATH in place of the tool. It logs each call, and then runs the real one.
# $KILL and $HOLD are regular expressions. A call that matches the first dies, and one that
# matches the second waits until some leg has uploaded its bundle.
set -uo pipefail
echo "$*${SIGNING_KEY:+ [has the key]}" >>"$STORE/artifacts/$GITHUB_RUN_ID.calls"
# A Windows leg cannot be released from this machine, so its first job only pretends to fan out.
if [[ $* == "build-leg ${FANS_OUT:-} "*--fan-out* ]]; then
  mkdir objects && touch objects/sd-missing.json
  "$TOOL" matrix >/dev/null
  exit
fi
if [[ -n ${KILL:-} && $* =~ $KILL ]]; then
  kill -KILL $$
fi
if [[ -n ${HOLD:-} && $* =~ $HOLD ]]; then
  until compgen -G "$STORE/artifacts/$GITHUB_RUN_ID/asset+*" >/dev/null; do
    ((SECONDS < 300)) || exit 1
    sleep 0.2
  done
fi
# The summary is copied, because act deletes it after the step.
"$TOOL" "$@"
status=$?
cat "$GITHUB_STEP_SUMMARY" >>"$STORE/artifacts/$GITHUB_RUN_ID.summary"
exit $status

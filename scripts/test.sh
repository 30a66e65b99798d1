#!/usr/bin/env bash
# Runs the unit tests under the race detector, and the tests on real jobs. Arguments go to "go test".
set -euo pipefail
# shellcheck source=scripts/env.sh
source "$(dirname "$0")/env.sh"

mapfile -t units < <(go list ./... | grep -v /internal/acceptance/)
# Tests named TestBulk... would take minutes under the race detector.
mapfile -t bulky < <(grep -rl --include '*_test.go' '^func TestBulk' . | xargs dirname | sort -u)
# Waiting ranks spin, so a package has the machine to itself unless it judges no duration.
mapfile -t untimed < <(go list ./internal/acceptance/{export,install,matrix})
mapfile -t timed < <(go list ./internal/acceptance/... | grep -vxFf <(printf '%s\n' "${untimed[@]}"))
test=(go test -vet=off -timeout 20m) # lint.sh vets

status=0
"${test[@]}" -race -skip ^TestBulk "$@" "${units[@]}" || status=$?
"${test[@]}" -run ^TestBulk "$@" "${bulky[@]}" || status=$?
"${test[@]}" -count=1 -p 2 "$@" "${untimed[@]}" || status=$?
"${test[@]}" -count=1 -p 1 "$@" "${timed[@]}" || status=$?
exit "$status"

#!/usr/bin/env bash
# Runs the unit tests under the race detector, then the tests on real jobs, one package at a time
# because waiting ranks spin. Arguments go to "go test".
set -euo pipefail
# shellcheck source=scripts/env.sh
source "$(dirname "$0")/env.sh"

mapfile -t units < <(go list ./... | grep -v /internal/acceptance/)
status=0
go test -race "$@" "${units[@]}" || status=$?
go test -count=1 -p 1 -timeout 20m "$@" ./internal/acceptance/... || status=$?
exit "$status"

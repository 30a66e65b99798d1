#!/usr/bin/env bash
# Runs the unit tests under the race detector, and the tests on real jobs. Arguments go to "go test".
set -euo pipefail
# shellcheck source=scripts/env.sh
source "$(dirname "$0")/env.sh"

mapfile -t units < <(go list ./... | grep -v /internal/test/acceptance/)
# Tests named TestBulk... would take minutes under the race detector.
mapfile -t bulky < <(grep -rl --include '*_test.go' '^func TestBulk' . | xargs dirname | sort -u)
# Waiting ranks spin, so a package has the machine to itself unless it judges no duration.
mapfile -t untimed < <(go list ./internal/test/acceptance/{export,install,matrix})
mapfile -t timed < <(go list ./internal/test/acceptance/... | grep -vxFf <(printf '%s\n' "${untimed[@]}"))
test=(go test -vet=off -timeout 20m) # lint.sh vets

log=$(mktemp)
trap 'rm -f "$log"' EXIT

# A pause of a shared machine can pass for a stall or a slowdown, so up to two failed tests of a
# package get a second run. The first failure stays in the output.
test_timed() {
	local failed
	"${test[@]}" -count=1 "$@" | tee "$log" && return
	mapfile -t failed < <(sed -n 's/^--- FAIL: \(Test[^ ]*\) .*/\1/p' "$log")
	if ((${#failed[@]} == 0 || ${#failed[@]} > 2)) || grep -q '^panic:' "$log"; then
		return 1
	fi
	echo "test: SECOND RUN of ${failed[*]}"
	"${test[@]}" -count=1 "$@" -run "^($(IFS='|' && echo "${failed[*]}"))\$"
}

status=0
"${test[@]}" -race -skip ^TestBulk "$@" "${units[@]}" || status=$?
"${test[@]}" -run ^TestBulk "$@" "${bulky[@]}" || status=$?
"${test[@]}" -count=1 -p 2 "$@" "${untimed[@]}" || status=$?
for package in "${timed[@]}"; do test_timed "$@" "$package" || status=$?; done
exit "$status"

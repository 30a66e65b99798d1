#!/usr/bin/env bash
# Runs the unit tests under the race detector, and the tests on real jobs. With --quick, it runs the
# unit tests plainly and a few real jobs. Other arguments go to "go test".
set -euo pipefail
# shellcheck source=scripts/env.sh
source "$(dirname "$0")/env.sh"

acceptance=./internal/test/acceptance
mapfile -t units < <(go list ./... | grep -v /internal/test/acceptance/)
test=(go test -vet=off -timeout 20m) # lint.sh vets
status=0

if [[ ${1:-} == --quick ]]; then
	shift
	"${test[@]}" -skip ^TestBulk "$@" "${units[@]}" || status=$?
	# Exact calls on one library, hangs, a slow run, and the traces of earlier releases.
	jobs='TestEveryFamilyOfCalls//^ompi4$|TestCases/^(send_past_eager|error_path_barrier|ok_master_worker)\.c$|TestUnsafeSend|TestVersion1'
	"${test[@]}" -count=1 -p 1 -run "$jobs" "$@" "$acceptance"/{matrix,hangs,slow,traces} || status=$?
	exit "$status"
fi

# Tests named TestBulk... would take minutes under the race detector.
mapfile -t bulky < <(grep -rl --include '*_test.go' '^func TestBulk' . | xargs dirname | sort -u)
# Waiting ranks spin, so a package has the machine to itself unless it judges no duration.
mapfile -t untimed < <(go list "$acceptance"/{differential,export,install,matrix,traces})
mapfile -t timed < <(go list "$acceptance"/... | grep -vxFf <(printf '%s\n' "${untimed[@]}"))

"${test[@]}" -race -skip ^TestBulk "$@" "${units[@]}" || status=$?
"${test[@]}" -run ^TestBulk "$@" "${bulky[@]}" || status=$?
"${test[@]}" -count=1 -p 2 "$@" "${untimed[@]}" || status=$?
"${test[@]}" -count=1 -p 1 "$@" "${timed[@]}" || status=$?
exit "$status"

#!/usr/bin/env bash
# Runs every static check, or those named: go c shell javascript generated arm64.
set -euo pipefail
# shellcheck source=scripts/env.sh
source "$(dirname "$0")/env.sh"

warnings=(-Wall -Wextra -Werror)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

files() { git ls-files --cached --others --exclude-standard -- "$@"; }

check_go() {
	# It includes go vet. Cached findings and cgo output name the clone that made them, which may be gone, so each clone has its own.
	local clone
	clone=$(pwd | cksum | tr -d ' ')
	GOLANGCI_LINT_CACHE=$MPITRACE_TEST_TOOLS/lint-cache/$clone CGO_CPPFLAGS="-DCLONE=$clone" golangci-lint run
	go mod tidy -diff
}

# The eBPF programs are compiled, with the same warnings, by check_generated.
check_c() {
	local file libraries hdf5
	read -ra libraries < <(pkg-config --cflags-only-I python3 PETSc | sed 's/-I/-isystem /g')
	read -ra hdf5 < <(pkg-config --cflags-only-I hdf5-openmpi)
	for file in $(files 'shim/*.c' ':!shim/cpython'); do
		cc "${warnings[@]}" -O2 -c -o /dev/null "$file"
	done
	for file in $(files '*.c' ':!shim' ':!bpf') $(files 'shim/cpython/*.c'); do
		if grep -qE '^#include <(Python|petsc.*)\.h>' "$file"; then
			mpicc.openmpi "${warnings[@]}" "${libraries[@]}" -fsyntax-only "$file"
		else
			mpicc.mpich "${warnings[@]}" -fopenmp -fsyntax-only "$file"
		fi
	done
	for file in $(files '*.cpp'); do
		mpicxx.mpich "${warnings[@]}" -fsyntax-only "$file"
	done
	for file in $(files '*.f90' '*.F90'); do
		mpifort.openmpi -Wall -Werror -fsyntax-only "${hdf5[@]}" -J "$scratch" "$file"
	done
}

check_shell() { files '*.sh' '*.sbatch' .ci/run | xargs shellcheck -x; }

check_javascript() {
	local project
	for project in $(files '*sconfig.json'); do tsc -p "$project"; done
}

check_generated() {
	files | xargs -d '\n' sha256sum >"$scratch/before"
	go generate ./...
	files | xargs -d '\n' sha256sum | diff "$scratch/before" - || {
		echo "go generate changed these files: commit them" >&2
		return 1
	}
}

check_arm64() { make -s build-arm64; }

(($#)) || set -- go c shell javascript generated arm64
for check; do
	echo "lint: $check"
	"check_$check"
done

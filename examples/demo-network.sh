#!/usr/bin/env bash
# Plays a broadcast that a NIC's offload engine stops, and its cure, on three hosts that are network
# namespaces. Run it with "make demo-network".
# usage: demo-network.sh [FOLDER_OF_MPITRACE [OUTPUT_FOLDER]]
set -euo pipefail
if ((EUID != 0)); then
	echo "demo-network: network namespaces need root, so this runs under sudo" >&2
	exec sudo "$0" "$@"
fi
# shellcheck source=scripts/env.sh
source "$(dirname "$0")/../scripts/env.sh"

top=$PWD
output=${2:-build/demo-network}
PATH=${1:-$top/build/bin}:$PATH
export LAB_PREFIX=demo$$ LAB_TIMEOUT=60

lab() { "$top/scripts/lab.sh" "$@"; }

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

# record TRACE runs the broadcast on all hosts.
record() {
	local wrap="mpitrace -o $1 --stall-after 3s --kill-on-stall --"
	printf '\nh1$ %s mpirun -n 3 ./bcast\n' "$wrap"
	LAB_WRAP=$wrap lab mpirun ompi4 -n 3 ./bcast
}

mkdir -p "$output"
cd "$output"
rm -rf stuck.trace{,.parts} cured.trace{,.parts}
trap 'lab down; [[ -z ${SUDO_UID:-} ]] || chown -f "$SUDO_UID:$SUDO_GID" . bcast {stuck,cured}.trace || true' EXIT

"$(command -v mpicc.openmpi || echo mpicc)" -g -o bcast "$top/examples/bcast.c"
show lab up 3
show lab fault offload h1
status=0
record stuck.trace || status=$?
if ((status != 124)); then
	echo "demo-network: the job should have been ended with status 124, not $status" >&2
	exit 1
fi

show lab exec h1 ethtool -K eth0 tso off gso off
record cured.trace

printf '\nThe advice cured it. To look further:\n  build/bin/mpitrace analyze %s/stuck.trace\n' "$output"

#!/usr/bin/env bash
# Records a job that is stuck in a 150 MiB MPI_Bcast, and shows the verdict. Run it with "make demo".
set -euo pipefail
# shellcheck source=scripts/env.sh
source "$(dirname "$0")/../scripts/env.sh"

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

PATH=$PWD/build/bin:$PATH
mkdir -p build/demo
cd build/demo
rm -rf run.trace run.trace.parts

# Open MPI asks for these to run as root, or to run 3 ranks on fewer cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

show mpicc -g -o stuck ../../examples/stuck.c
status=0
show mpitrace --stall-after 2s --kill-on-stall -- mpirun -n 3 ./stuck || status=$?
if ((status != 124)); then
	echo "demo: the job should have been ended with status 124, not $status" >&2
	exit 1
fi

cat <<'TEXT'

The job was ended with status 124. To look further:
  build/bin/mpitrace analyze build/demo/run.trace
  build/bin/mpitrace export --format html -o build/demo/report.html build/demo/run.trace
TEXT

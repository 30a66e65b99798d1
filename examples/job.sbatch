#!/bin/bash
#SBATCH --job-name=solver
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=32
#SBATCH --time=12:00:00
#
# usage: sbatch job.sbatch ./solver ARGS...
#
# Records the job as solver-JOBID.trace. If a rank waits for 10 minutes while nothing moves, the
# diagnosis goes to the job's log and the job ends with status 124, which saves the rest of the
# allocation. Choose a time well above the program's longest serial phase.
#
# If the time limit or scancel comes first, "mpitrace analyze solver-JOBID.trace" works all the same.

mpitrace -o solver-%j.trace --stall-after 10m --kill-on-stall -- srun "$@"

package mpitest

import (
	"fmt"

	"mpitrace/internal/present/words"
)

// rdmaScript is a copy in the guest, since the checkout may be closed to other users.
const rdmaScript = "/run/rdma.sh"

// RDMA returns the shell command that runs scripts/rdma.sh with these arguments.
func RDMA(args string) string { return rdmaScript + " " + args }

// AddRail gives the jobs that follow two more soft-RoCE ports, and no limit on locked memory.
func (g *Guest) AddRail(t T, rail int) {
	t.Helper()
	NeedProgram(t, "rdma")
	g.AsRoot("install "+words.Shell(Path("scripts/rdma.sh"))+" "+rdmaScript, RDMA(fmt.Sprint("rail ", rail)), "ulimit -l unlimited")
}

// OverRDMA returns the command that starts two ranks of an OpenMPI5 program in a guest with rails.
func OverRDMA(t T, args ...string) Cmd {
	t.Helper()
	return Command(rdmaScript, "mpirun").Arg(args...).With("RDMA_MPIRUN=" + NeedProgram(t, OpenMPI5.launcher))
}

// Package advice names, for the MPI library in use, the setting that achieves a goal.
package advice

import (
	"regexp"
	"strings"
)

// Goal is what a finding wants the user to bring about.
type Goal int

// The goals. Where one takes an argument, its comment says which.
const (
	SameSettings    Goal = iota // each NAME=value that is to be given to every rank
	SameTuning                  // on hosts with different CPUs
	ShowSettings                // that the library has in effect
	UseSharedMemory             // between the ranks of a host
	UseInterfaces               // the interfaces, joined by commas
	UseAllRails                 // the interfaces or RDMA ports, joined by commas
	BindToCores
	CoresPerRank // their number
	Unbind
	YieldWhenIdle
	ProgressInBackground
)

// The libraries, as a trace.Setup names them.
const (
	openMPI = "Open MPI"
	mpich   = "MPICH"
	mvapich = "MVAPICH"
	intel   = "Intel MPI"
	cray    = "Cray MPICH"
	other   = ""
)

// table has each goal's advice by library, with {} for the argument. A test checks the names in it
// against the installed libraries.
var table = map[Goal]map[string]string{
	SameSettings: {
		openMPI: "mpirun -x {} ...",
		mpich:   "mpiexec -genv {} ...",
		mvapich: "mpiexec -genv {} ...",
		intel:   "mpiexec -genv {} ...",
		other:   "export {} before the launcher",
	},
	SameTuning: {
		intel: "export I_MPI_PLATFORM=auto on every host, so that all tune for the oldest CPU",
	},
	ShowSettings: {
		openMPI: "mpirun --mca mpi_show_mca_params file,enviro ...",
		mpich:   "export MPIR_CVAR_DEBUG_SUMMARY=1",
		mvapich: "export MPIR_CVAR_DEBUG_SUMMARY=1",
		intel:   "export I_MPI_DEBUG=5",
		cray:    "export MPICH_ENV_DISPLAY=1",
	},
	UseSharedMemory: {
		openMPI: "mpirun --mca btl self,vader,tcp ... (vader is shared memory, and Open MPI 5 also calls it sm)",
		mpich:   "unset MPIR_CVAR_NOLOCAL, and add sm to UCX_TLS if that is set",
		mvapich: "unset MPIR_CVAR_NOLOCAL, and add sm to UCX_TLS if that is set",
		intel:   "export I_MPI_FABRICS=shm:ofi",
		other:   "turn on the library's shared-memory transport",
	},
	ProgressInBackground: {
		openMPI: "over TCP, mpirun --mca btl_tcp_progress_thread 1 ...",
		mpich:   "export MPIR_CVAR_ASYNC_PROGRESS=1",
		mvapich: "export MPIR_CVAR_ASYNC_PROGRESS=1",
		intel:   "export I_MPI_ASYNC_PROGRESS=1",
		cray:    "export MPICH_ASYNC_PROGRESS=1",
	},
	UseInterfaces: {
		openMPI: "mpirun --mca btl_tcp_if_include {} ...",
		mpich:   "export UCX_NET_DEVICES={} (a build on UCX) or FI_TCP_IFACE={} (on libfabric)",
		mvapich: "export UCX_NET_DEVICES={} (a build on UCX) or FI_TCP_IFACE={} (on libfabric)",
		intel:   "export FI_TCP_IFACE={}",
		other:   "restrict the library to {}",
	},
	UseAllRails: {
		openMPI: "over TCP, mpirun --mca btl_tcp_if_include {} with no btl_tcp_bandwidth weights; over UCX, " + ucxRails,
		mpich:   "on UCX, " + ucxRails + "; on libfabric, " + ofiRails,
		mvapich: "on UCX, " + ucxRails + "; on libfabric, " + ofiRails,
		intel:   "export I_MPI_MULTIRAIL=1, which spreads the ranks of a host over {}",
		cray:    "unset MPICH_OFI_NIC_POLICY, whose default spreads the ranks of a host over {}",
		other:   "let the library use all of {}",
	},
	BindToCores: {
		openMPI: "mpirun --map-by core --bind-to core ...",
		mpich:   "mpiexec -bind-to core ...",
		mvapich: "mpiexec -bind-to core ...",
		intel:   "export I_MPI_PIN=1 I_MPI_PIN_DOMAIN=core",
		other:   "srun --cpu-bind=cores ...",
	},
	CoresPerRank: {
		openMPI: "mpirun --map-by slot:PE={} --bind-to core ...",
		mpich:   "mpiexec -bind-to core:{} ...",
		mvapich: "mpiexec -bind-to core:{} ...",
		intel:   "export I_MPI_PIN=1 I_MPI_PIN_DOMAIN={}:compact",
		other:   "srun --cpus-per-task={} --cpu-bind=cores ...",
	},
	Unbind: {
		openMPI: "mpirun --bind-to none ...",
		mpich:   "mpiexec -bind-to none ...",
		mvapich: "mpiexec -bind-to none ...",
		intel:   "export I_MPI_PIN=0",
		other:   "srun --cpu-bind=none ...",
	},
	YieldWhenIdle: {
		openMPI: "mpirun --mca mpi_yield_when_idle 1 ...",
		intel:   "export I_MPI_WAIT_MODE=1",
	},
}

const (
	ucxRails = "export UCX_NET_DEVICES={} with UCX_MAX_RNDV_RAILS=2 or more"
	ofiRails = "export MPIR_CVAR_CH4_OFI_MAX_NICS=2 MPIR_CVAR_CH4_OFI_ENABLE_MULTI_NIC_STRIPING=1"
)

var flagged = regexp.MustCompile(`-\w+ {}`)

// For returns the line of advice for a library, or nothing where it has no such setting or the job's
// settings have it already. An argument that comes from a trace must be quoted for the shell. Each of
// several gets the flag before it.
func For(library string, settings map[string]string, goal Goal, arguments ...string) []string {
	for _, row := range []string{library, other} {
		if line, ok := table[goal][row]; ok {
			separator := " " + strings.TrimSuffix(flagged.FindString(line), "{}")
			if line = withoutSettled(strings.ReplaceAll(line, "{}", strings.Join(arguments, separator)), settings); line != "" {
				return []string{line}
			}
			break
		}
	}
	return nil
}

// Package advice names, for the MPI library and the transport layer in use, the setting that achieves a goal.
package advice

import (
	"regexp"
	"strings"

	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Goal is what a finding wants the user to bring about.
type Goal int

// The goals. Where one takes arguments, its comment says which. Devices are named as in a trace, and not quoted.
const (
	SameSettings Goal = iota // each NAME=value that is to be given to every rank, quoted for the shell
	SameTuning               // on hosts with different CPUs
	ShowSettings             // that the library has in effect
	BindToCores
	CoresPerRank // their number
	Unbind
	YieldWhenIdle

	ProgressInBackground
	UseSharedMemory // between the ranks of a host
	UseInterfaces   // the NICs
	AvoidInterfaces // the NICs
	UsePorts        // the RDMA ports
	AvoidPorts      // the RDMA ports
	UseAllRails     // the NICs or RDMA ports
	UseRDMA         // in place of TCP: the ports
	FallBackToTCP
	WaitLongerForAcks  // before an RDMA connection is given up
	MoreReceiveBuffers // so that senders meet no receiver that is not ready
	EagerLimit         // the bytes up to which a message is sent without waiting for its receive
)

// The libraries, as a trace.Setup names them.
const (
	openMPI = "Open MPI"
	mpich   = "MPICH"
	mvapich = "MVAPICH"
	intel   = "Intel MPI"
	cray    = "Cray MPICH"
	other   = ""

	// Versions before 4 have settings of their own, and bind their ranks whatever the launcher did.
	mvapich2 = "MVAPICH2"
	mvapich3 = "MVAPICH 3"
)

// flavors returns the libraries whose settings a job's library takes, its own first.
func flavors(setup *trace.Setup) []string {
	if setup.Library != mvapich {
		return []string{setup.Library}
	}
	switch major, _, _ := strings.Cut(setup.Version, "."); major {
	case "1", "2":
		return []string{mvapich2, mpich}
	case "3":
		return []string{mvapich3, mpich}
	}
	return []string{mvapich, mpich}
}

// table has each goal's advice by library, with {} for the argument. A test checks the names in it
// against the installed libraries.
var table = map[Goal]map[string]string{
	SameSettings: {
		openMPI: "mpirun -x {} ...",
		mpich:   "mpiexec -genv {} ...",
		intel:   "mpiexec -genv {} ...",
		other:   "export {} before the launcher",
	},
	SameTuning: {
		intel: "export I_MPI_PLATFORM=auto on every host, so that all tune for the oldest CPU",
	},
	ShowSettings: {
		openMPI:  "mpirun --mca mpi_show_mca_params file,enviro ...",
		mpich:    "export MPIR_CVAR_DEBUG_SUMMARY=1",
		mvapich:  "export MVP_DEBUG_SUMMARY=1",
		mvapich2: "export MV2_SHOW_ENV_INFO=2",
		intel:    "export I_MPI_DEBUG=5",
		cray:     "export MPICH_ENV_DISPLAY=1",
	},
	// These serve where the layer has no way of its own.
	UseSharedMemory: {other: "turn on the library's shared-memory transport"},
	UseInterfaces:   {other: "restrict the library to {}"},
	AvoidInterfaces: {other: "keep the library off {}"},
	UsePorts:        {other: "restrict the library to {}"},
	AvoidPorts:      {other: "keep the library off {}"},
	UseAllRails:     {other: "let the library use all of {}"},
	UseRDMA:         {other: "let the library use {}"},
	BindToCores: {
		openMPI:  "mpirun --map-by core --bind-to core ...",
		mpich:    "mpiexec -bind-to core ...",
		mvapich2: "export MV2_ENABLE_AFFINITY=1 MV2_CPU_BINDING_LEVEL=core",
		mvapich3: "MVP_ENABLE_AFFINITY=0 mpiexec -bind-to core ...",
		intel:    "export I_MPI_PIN=1 I_MPI_PIN_DOMAIN=core",
		other:    "srun --cpu-bind=cores ...",
	},
	CoresPerRank: {
		openMPI:  "mpirun --map-by slot:PE={} --bind-to core ...",
		mpich:    "mpiexec -bind-to core:{} ...",
		mvapich2: "export MV2_CPU_BINDING_POLICY=hybrid MV2_THREADS_PER_PROCESS={}",
		mvapich3: "MVP_ENABLE_AFFINITY=0 mpiexec -bind-to core:{} ...",
		intel:    "export I_MPI_PIN=1 I_MPI_PIN_DOMAIN={}:compact",
		other:    "srun --cpus-per-task={} --cpu-bind=cores ...",
	},
	Unbind: {
		openMPI:  "mpirun --bind-to none ...",
		mpich:    "mpiexec -bind-to none ...",
		mvapich2: "export MV2_ENABLE_AFFINITY=0",
		mvapich3: "MVP_ENABLE_AFFINITY=0 mpiexec -bind-to none ...",
		intel:    "export I_MPI_PIN=0",
		other:    "srun --cpu-bind=none ...",
	},
	YieldWhenIdle: {
		openMPI:  "mpirun --mca mpi_yield_when_idle 1 ...",
		mvapich2: "export MV2_USE_BLOCKING=1 MV2_ENABLE_AFFINITY=0",
		intel:    "export I_MPI_WAIT_MODE=1",
	},
}

var flagged = regexp.MustCompile(`-\w+ {}`)

// For returns the line of advice for a job's library and the layer that it runs on, or nothing where
// it has no such setting or the job's settings have it already.
func For(setup *trace.Setup, goal Goal, arguments ...string) []string {
	return OnHost(&trace.Host{}, setup, goal, arguments...)
}

// OnHost is For with what a host knows of its devices and the launcher: srun takes none of mpirun's flags.
func OnHost(h *trace.Host, setup *trace.Setup, goal Goal, arguments ...string) []string {
	// Few layers can exclude a device, so the others are named where the host has any.
	if use, others := remaining(h, goal, arguments); len(others) > 0 && (goal == AvoidPorts || setup.TransportInUse().Layer != ob1) {
		return OnHost(h, setup, use, others...)
	}
	if ways[goal] != nil {
		bySlurm := h.Placement != nil && h.Placement.Launcher == "Slurm"
		if line, found := forLayer(setup, goal, arguments, bySlurm); found {
			if line == "" {
				return nil
			}
			return []string{line}
		}
		arguments = []string{words.Shell(strings.Join(arguments, ","))}
	}
	for _, library := range append(flavors(setup), other) {
		if line, ok := table[goal][library]; ok {
			// Each of several arguments gets the flag before it.
			separator := " " + strings.TrimSuffix(flagged.FindString(line), "{}")
			if line = strings.ReplaceAll(line, "{}", strings.Join(arguments, separator)); !inEffect(line, setup) {
				return []string{line}
			}
			break
		}
	}
	return nil
}

// Exists reports whether the job's library and layer have any setting for a goal.
func Exists(setup *trace.Setup, goal Goal, arguments ...string) bool {
	_, found := forLayer(setup, goal, arguments, false)
	return found || For(WithoutSettings(setup), goal, arguments...) != nil
}

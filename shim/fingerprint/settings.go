// Package fingerprint picks out what tells one rank's MPI set-up from another's.
package fingerprint

import (
	"path"
	"slices"
	"strings"
)

// allowed has the variables of MPI libraries, of the fabrics below them and of OpenMP's placement.
var allowed = []string{
	"OMPI_MCA_*", "OPAL_PREFIX", "I_MPI_*", "MPIR_CVAR_*", "MPICH_*", "MV2_*", "MVP_*", "ROMIO_*",
	"UCX_*", "UCC_*", "HCOLL_*", "SHARP_COLL_*", "MXM_*", "FI_*", "PSM_*", "PSM2_*", "PSM3_*",
	"OMP_NUM_THREADS", "OMP_PLACES", "OMP_PROC_BIND", "OMP_WAIT_POLICY",
}

// assigned has what launchers and batch systems set by themselves, per rank, host or job. Open MPI's
// run-time frameworks go as a whole: they only steer the launch, and hold mpitrace's exec prefix.
var assigned = []string{
	"OMPI_MCA_orte_*", "OMPI_MCA_ess*", "OMPI_MCA_plm*", "OMPI_MCA_routed*", "OMPI_MCA_pmix*", "OMPI_MCA_ras*",
	"OMPI_MCA_odls*", "OMPI_MCA_grpcomm*", "OMPI_MCA_schizo*", "OMPI_MCA_PREFIXES", "OMPI_MCA_cpu_type",
	"OMPI_MCA_initial_*", "OMPI_MCA_num_procs", "OMPI_MCA_mpi_oversubscribe", "OMPI_MCA_shmem_RUNTIME_QUERY_hint",
	"OMPI_MCA_mca_base_env_list*",

	"I_MPI_HYDRA_*", "I_MPI_INFO_*", "I_MPI_INTERNAL_*", "I_MPI_RETURN_*", "I_MPI_PIN_INFO*", "I_MPI_PIN_MAP*",
	"I_MPI_PIN_DOM", "I_MPI_PIN_UNIT", "I_MPI_BIND_WIN_ALLOCATE", "I_MPI_OFFLOAD_INFO_*", "I_MPI_PROXY_*",
	"I_MPI_HAS_NUMA_CPU", "I_MPI_MPIRUN",

	"*_INTERFACE_HOSTNAME", "MV2_COMM_WORLD_*", "MVP_COMM_WORLD_*", "MV2_NODE_ID", "MVP_NODE_ID",
	"MV2_NUM_NODES_IN_JOB", "MVP_NUM_NODES_IN_JOB", "PSM*_MPI_LOCAL*",
}

// secretWords mark a variable as a secret wherever they stand in its name.
var secretWords = []string{
	"KEY", "TOKEN", "SECRET", "PASSW", "PASSPHRASE", "_PASS_", "_PWD_", "CRED", "AUTH", "COOKIE", "UUID",
	"LICENSE", "PRIVATE", "_CERT", "_VNI", "PTAG", "PRECONDITION",
}

// harmlessWords contain a secret word by accident. Flow-control credits must agree between ranks.
var harmlessWords = strings.NewReplacer("CREDIT", "")

// Settings returns the MPI and fabric variables among environ's NAME=VALUE entries, without secrets
// and without the values that a launcher assigns.
func Settings(environ []string) map[string]string {
	settings := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if matches(allowed, name) && !matches(assigned, name) && !secret(name, value) {
			settings[name] = value
		}
	}
	return settings
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // the patterns are constants
		return ok
	})
}

func secret(name, value string) bool {
	name = harmlessWords.Replace(strings.ToUpper(name)) + "_"
	_, address, _ := strings.Cut(value, "://")
	hasLogin := strings.Contains(address, "@")
	return hasLogin || slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) })
}

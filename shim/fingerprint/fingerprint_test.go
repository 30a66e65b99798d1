package fingerprint

import (
	"maps"
	"strings"
	"testing"
)

func TestSettingsKeepOnlyWhatTheUserChose(t *testing.T) {
	want := map[string]string{
		"OMPI_MCA_btl": "tcp,self", "I_MPI_PLATFORM": "auto", "I_MPI_PIN_DOMAIN": "omp", "UCX_TLS": "",
		"MPIR_CVAR_BCAST_MIN_PROCS": "a=b", "FI_PROVIDER": "tcp", "MV2_CREDIT_PRESERVE": "10", "FI_SHM_BYPASS": "1",
	}
	environ := []string{
		"HOME=/home/a", "NO_EQUALS_SIGN", "MPITRACE_RECORDING=run=1", "PMI_RANK=1",
		"OMPI_MCA_ess_base_vpid=1", "OMPI_MCA_plm=rsh", "OMPI_MCA_routed=radix", "I_MPI_PIN_MAPPING=1:0 0",
		"MPIR_CVAR_CH3_INTERFACE_HOSTNAME=h1", "I_MPI_INFO_BRAND=EPYC",
		"OMPI_MCA_orte_fork_agent=/usr/bin/env", "PRTE_MCA_odls_base_exec_agent=/usr/bin/env",
		"OMPI_MCA_orte_precondition_transports=1-2", "OMPI_MCA_opa_precondition_transports=1-2", "FI_PSM2_UUID=1",
		"UCX_AUTH_TOKEN=1", "OMPI_MCA_my_secret=1", "FI_CXI_DEFAULT_VNI=1", "I_MPI_DB_PASS=1", "FI_APIKEY=1",
		"UCX_PROXY=https://user:word@proxy", "OMPI_MCA_mca_base_env_list=A_TOKEN=1",
	}
	for name, value := range want {
		environ = append(environ, name+"="+value)
	}
	if got := Settings(environ); !maps.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestIntelJobsDifferAndKeepTheirKeys(t *testing.T) {
	name := func(key string) string {
		job, _, _ := Job(0, []string{"MPI_LOCALNRANKS=1", "I_MPI_HYDRA_UUID=" + key})
		return job
	}
	if a, b := name("4a010000-7c70"), name("4a010000-7c71"); a == b || strings.Contains(a, "4a010000") {
		t.Errorf("the jobs are named %s and %s", a, b)
	}
}

func TestLibrary(t *testing.T) {
	for text, want := range map[string][2]string{
		"Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4\x00junk":      {"Open MPI", "4.1.4"},
		"MPICH Version:\t4.0.2\nMPICH configure: --prefix=/opt/MVAPICH":       {"MPICH", "4.0.2"},
		"MVAPICH Version:        4.1\nMVAPICH Release date:   18 Sep 2025":    {"MVAPICH", "4.1"},
		"MVAPICH2 Version      :\t2.3.7\n":                                    {"MVAPICH", "2.3.7"},
		"Intel(R) MPI Library 2021.17 for Linux* OS\n":                        {"Intel MPI", "2021.17"},
		"Intel(R) MPI Library 2019 Update 9 for Linux* OS\n":                  {"Intel MPI", "2019.9"},
		"MPI VERSION    : CRAY MPICH version 8.1.25.17 (ANL base 3.4a2)\nMPI": {"Cray MPICH", "8.1.25.17"},
		"Other MPI 1.0\nmore": {"Other MPI 1.0", ""},
		"":                    {"", ""},
	} {
		if name, version := Library(text); [2]string{name, version} != want {
			t.Errorf("%q: got %q %q, want %q", text, name, version, want)
		}
	}
}

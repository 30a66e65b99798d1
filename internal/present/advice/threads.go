package advice

import (
	"regexp"
	"strconv"

	"mpitrace/trace"
)

// Launcher returns the set-up whose flags start and bind a job: that of its library, unless the program was srun.
func Launcher(setup *trace.Setup, program string) *trace.Setup {
	if program == "srun" {
		return &trace.Setup{Settings: setup.Settings}
	}
	return setup
}

// FewerThreads returns the line that limits each rank's OpenMP and BLAS threads. The BLAS libraries'
// own variables come before OpenMP's, so all are set.
func FewerThreads(launcher *trace.Setup, threads int) []string {
	n := strconv.Itoa(threads)
	return For(WithoutSettings(launcher), SameSettings, "OMP_NUM_THREADS="+n, "OPENBLAS_NUM_THREADS="+n, "MKL_NUM_THREADS="+n)
}

// SpreadThreads returns the line that lets OpenMP use all cores of a rank.
func SpreadThreads(launcher *trace.Setup) []string {
	return For(WithoutSettings(launcher), SameSettings, "OMP_PLACES=cores", "OMP_PROC_BIND=spread")
}

var (
	withPrimary  = regexp.MustCompile(`(?i)^\s*(master|primary)`)
	listedPlaces = regexp.MustCompile(`\d`)
)

// ConfiningVariable returns the name of a setting by which OpenMP keeps threads on a part of their
// rank's cores, if there is one.
func ConfiningVariable(settings map[string]string) string {
	switch {
	case withPrimary.MatchString(settings["OMP_PROC_BIND"]):
		return "OMP_PROC_BIND"
	case listedPlaces.MatchString(settings["OMP_PLACES"]):
		return "OMP_PLACES"
	}
	return ""
}

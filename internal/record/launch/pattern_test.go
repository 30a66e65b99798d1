package launch

import (
	"os"
	"strings"
	"testing"
)

func TestPatternsWorkAsInSlurm(t *testing.T) {
	const array = "JOB_ID=128 ARRAY_JOB_ID=120 ARRAY_TASK_ID=17"
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	for _, c := range []struct{ slurm, execID, pattern, want string }{
		{array + " JOB_NAME=melt JOB_USER=ada", "", "%u/%x-%A_%a.%b-%j", "ada/melt-120_17.7-128"},
		{array + " JOB_NAME=7", "", "%4j %2j %3a %5x %99j", "0128 128 017 7 0000000128"},
		{"JOB_ID=128", "", "%A_%a %J %3s %t %n %N", "128_4294967294 128 batch 0 0 " + host},
		{"JOB_ID=128 STEP_ID=2 PROCID=5 NODEID=1", "", "%4J %2s %2t %n", "0128.2 02 05 1"},
		{"PROCID=5 NODEID=1 STEP_NODELIST=n[07-09,12],gpu1", "abc", "%j %t %n %N", "abc 0 0 n07"},
		{"JOB_ID=128", "", "100%% %%j %q 5%", "100% %j %q 5%"},
		{"JOB_ID=128", "", `a\%j-%j`, "a%j-%j"},
		{"JOB_NAME=../../%j", "", "out/%x.trace", "out/.._.._%j.trace"},
		{"JOB_NAME=..", "", "out/%x/run", "out/_/run"},
		{"JOB_NAME=" + strings.Repeat("x", 300), "", "%x", strings.Repeat("x", longestValue)},
	} {
		t.Run(c.pattern, func(t *testing.T) {
			for _, setting := range strings.Fields(c.slurm) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv("SLURM_"+name, value)
			}
			if got := expandPattern(c.pattern, patternValues(c.execID)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

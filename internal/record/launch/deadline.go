package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"mpitrace/internal/record/launch/child"
	"mpitrace/trace"
)

// noteDeadline records the earliest time limit that is known to apply to a run.
func noteDeadline(run *trace.Run) {
	if end, err := strconv.ParseInt(os.Getenv("SLURM_JOB_END_TIME"), 10, 64); err == nil {
		run.Deadline, run.DeadlineBy = time.Unix(end, 0).UnixNano(), "Slurm"
	}
	limit := timeoutLimit(caller())
	if end := run.Start + int64(limit); limit > 0 && (run.Deadline < run.Start || end < run.Deadline) {
		run.Deadline, run.DeadlineBy = end, "timeout"
	}
}

// caller returns the command line of the process that started mpitrace, or nil.
func caller() []string {
	relay, err := procfs.NewProc(child.RelayPID())
	if err != nil {
		return nil
	}
	stat, err := relay.Stat()
	if err != nil {
		return nil
	}
	parent, err := procfs.NewProc(stat.PPID)
	if err != nil {
		return nil
	}
	argv, _ := parent.CmdLine()
	return argv
}

// timeoutLimit returns the duration in a command line of timeout(1), or zero.
func timeoutLimit(argv []string) time.Duration {
	if len(argv) == 0 || filepath.Base(argv[0]) != "timeout" {
		return 0
	}
	for i := 1; i < len(argv); i++ {
		switch arg := argv[i]; {
		case slices.Contains([]string{"-k", "-s", "--kill-after", "--signal"}, arg):
			i++
		case !strings.HasPrefix(arg, "-"):
			number := strings.TrimRight(arg, "smhd")
			unit := map[string]time.Duration{"": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}[arg[len(number):]]
			count, _ := strconv.ParseFloat(number, 64)
			return time.Duration(count * float64(unit))
		}
	}
	return 0
}

package parts

import (
	"fmt"
	"path/filepath"
	"strings"

	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// JobName returns the name under which a host records the job that its launcher calls given.
// Launchers reuse names: Hydra's is its port, and programs that start without a launcher share
// that of their Slurm step. So the second job of a name is NAME+2. An agent that takes over from
// a killed one gets the latest name that its host has used.
func JobName(dir, given, host string, takingOver bool) string {
	folders, _ := layout.PartFolders(dir) // without them, no name is taken
	name, usedHere := given, given
	for n := 2; ; n++ {
		beat, found := beatOf(folders, name, layout.SafeName(host)+".")
		if found {
			usedHere = name
		} else if strings.HasPrefix(given, "hydra-") {
			// Other launchers may leave a job running after one host's ranks have ended.
			beat, found = beatOf(folders, name, "")
		}
		switch {
		case takingOver && !found:
			return usedHere
		case takingOver, found && (beat.Final || beat.Host == host && !beat.Running()):
			name = fmt.Sprintf("%s+%d", given, n)
		default:
			return name
		}
	}
}

// beatOf reads the pulse of just one part of a job, since every host asks.
func beatOf(folders []string, job, hostPrefix string) (beat trace.Heartbeat, found bool) {
	prefix := layout.SafeName(job) + "." + hostPrefix
	for _, folder := range folders {
		if strings.HasPrefix(filepath.Base(folder), prefix) {
			if beat, err := trace.ReadHeartbeat(folder); err == nil && beat.Job == job {
				return beat, true
			}
		}
	}
	return trace.Heartbeat{}, false
}

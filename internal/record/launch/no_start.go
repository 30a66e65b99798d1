package launch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mpitrace/internal/record/attach"
	"mpitrace/internal/record/launch/child"
	proc "mpitrace/internal/record/process"
	"mpitrace/trace"
)

// notFound is the status of the loader when a library is missing.
const notFound = 127

// recordFailedStart leaves a part if a launcher evidently could start no rank.
// A program that only makes no MPI call may fail too, and leaves none.
func (s *session) recordFailedStart(exit child.Exit) {
	defer s.recoverPanic()
	if exit.Status == 0 || exit.Signal != 0 || exit.Asked != 0 || s.hasJobs() {
		return
	}
	launch := trace.Launch{Launcher: filepath.Base(s.argv[0]), Over: true, Status: exit.Status}
	command, isLauncher := attach.ParseCommand(s.argv, child.JobEnvironment())
	if !isLauncher || !findObstacle(command, &launch) {
		s.tails.sample()
		if launch.Complaint = complaintIn(string(s.tails.text(period{to: time.Now()}, trace.MaxOutput)), isLauncher); launch.Complaint == "" {
			return
		}
	}
	store := s.launchPart(fmt.Sprint("launch-", child.RelayPID()))
	s.writeLaunch(store, launch, time.Unix(0, s.run.Start))
	_ = store.Close()
}

// complaints has the words with which launchers, and the loader, give up.
var complaints = []struct{ words, complaint string }{
	{"execvp error on file", trace.NoProgram},
	{"unable to launch the specified application", trace.NoProgram},
	{"unable to find the specified executable", trace.NoProgram},
	{"error: execve():", trace.NoProgram},
	{loaderFailed + "libmpi", trace.NoLibrary},
	{"unable to reliably start one or more daemons", trace.NoHost},
	{"Launch proxy failed", trace.NoHost},
}

const loaderFailed = "error while loading shared libraries: "

// complaintIn reads a command's output. In that of a script, the loader may speak of any program.
func complaintIn(output string, ofLauncher bool) string {
	for _, known := range complaints {
		if strings.Contains(output, known.words) {
			return known.complaint
		}
	}
	if ofLauncher && strings.Contains(output, loaderFailed) {
		return trace.NoLibrary
	}
	return ""
}

func (s *session) hasJobs() bool {
	if len(s.pulses()) > 0 {
		return true
	}
	t, err := trace.OpenState(s.recording.Parts)
	if err != nil {
		return true // finish says what became of the parts
	}
	defer t.Close()
	return len(t.Jobs) > 0
}

// findObstacle adds to a launch what stood in its way, and reports whether anything did.
func findObstacle(command attach.Command, launch *trace.Launch) bool {
	name, path := command.Program()
	if name != "" && path == "" {
		launch.Program = name
		return true
	}
	switch launch.Status {
	case notFound:
		if missing, _ := proc.LibrariesOf(path, child.JobEnvironment()); missing != nil {
			launch.Program, launch.Libraries = name, strings.Join(missing, " ")
			return true
		}
	case sshFailed:
		hosts := command.OtherHosts()
		unresolved := slices.ContainsFunc(hosts, func(h trace.UnjoinedHost) bool { return h.Unresolved })
		if _, mpi := proc.LibrariesOf(path, child.JobEnvironment()); unresolved || mpi != "" && hosts != nil {
			launch.Unjoined = hosts
			return true
		}
	}
	return false
}

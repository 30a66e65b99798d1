package launch

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/launch/child"
	"mpitrace/shim/config"
	"mpitrace/shim/fingerprint"
	"mpitrace/trace"
)

// Exec runs one rank of a job that is recorded from inside its launcher, in place of the process
// that the launcher started.
func Exec(opts Options, argv []string) {
	in, err := prepareRank(opts)
	if err != nil {
		runUntraced(argv, err)
		return
	}
	child.Become(in.arguments(argv), in.local(child.JobEnvironment()))
}

func prepareRank(opts Options) (injection, error) {
	libraries, err := Libraries(os.Stderr)
	if err != nil {
		return injection{}, err
	}
	job, _, _ := fingerprint.Job(child.RelayPID(), os.Environ())
	recording, err := opts.supervised(runOf(job))
	if err != nil {
		return injection{}, err
	}
	preload, err := preloadPath(libraries, recording.Parts)
	return injection{preload: preload, recording: recording}, err
}

// runOf names the recording of a job alike in all of its ranks.
func runOf(job string) string {
	// A requeued job keeps its ID, and counts its steps anew.
	if step := os.Getenv("SLURM_STEP_ID"); step != "" && strings.HasSuffix(job, os.Getenv("SLURM_JOB_ID")+"."+step) {
		job += " " + os.Getenv("SLURM_RESTART_COUNT")
	}
	// Open MPI 4 has only 16 bits for a job's name, but also gives each job a random key.
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, os.Geteuid(), job, os.Getenv("OMPI_MCA_orte_precondition_transports"))))
}

// supervised derives the same settings in every rank of a job. The ranks can't agree on who moves
// an earlier trace aside, so the parts go to a folder of the job's own, which Supervise links to.
func (o Options) supervised(run string) (config.Recording, error) {
	recording, output, err := o.recording(run, run)
	if err != nil {
		return recording, err
	}
	recording.Parts = cmp.Or(recording.Parts, filepath.Join(filepath.Dir(output), partsName(output, run)))
	recording.Output, recording.KillOnStall, recording.OTLP = output, o.KillOnStall, o.OTLP
	recording.Metrics = o.Metrics
	recording.Code, recording.DropOutput, recording.OnStall = o.Code, o.DropOutput, o.OnStall
	return recording, nil
}

// Supervise watches and seals a job under "mpitrace exec" or in site mode. It runs in the agent of
// rank 0, and speaks through that rank's stderr.
func Supervise(recording config.Recording, _ string, rank0 int, hostDone <-chan struct{}) {
	messages := io.Discard
	stderr, err := stderrOf(rank0)
	if err == nil {
		defer stderr.Close()
		messages = hushedIf(recording.Quiet, stderr)
	}
	if err == nil && recording.Quiet {
		go func() {
			awaitOverstay(func() bool { return lives(rank0) }, func() { _, _ = trace.Pulses(recording.Parts) }, hostDone, stderrGrace)
			_ = stderr.Close()
		}()
	}
	// A job that this one spawns has a rank 0 too, and shares the parts.
	supervising, err := lockName(recording.Parts)
	if err != nil {
		if !errors.Is(err, errInUse) {
			say(messages, "warning: the job is not recorded: %v", err)
		}
		return
	}
	defer supervising.release()
	s, err := newSession(recording, recording.Output, "mpitrace exec", messages)
	if err != nil {
		say(messages, "warning: the trace stays in %s: %v", recording.Parts, err)
		return
	}
	defer s.release()
	defer forgetTelling(recording)
	s.rank0 = rank0
	s.findRankOutput(rank0)
	if stderr != nil {
		s.speakThrough(stderr)
		s.messages = hushedIf(recording.Quiet, s.messages)
	}
	stopWatching := s.watch(func() {
		s.keepOutputSoFar()
		// A batch system kills this process together with the last rank.
		_ = s.writeTrace(recording.Parts)
	})
	<-hostDone
	stopWatching()
	s.finish()
}

// stderrOf shares a process's stderr, or where the kernel refuses that, opens it anew.
func stderrOf(pid int) (*os.File, error) {
	if handle, err := unix.PidfdOpen(pid, 0); err == nil {
		defer func() { _ = unix.Close(handle) }()
		if fd, err := unix.PidfdGetfd(handle, unix.Stderr, 0); err == nil {
			return os.NewFile(uintptr(fd), "stderr"), nil
		}
	}
	return os.OpenFile(fmt.Sprintf("/proc/%d/fd/2", pid), os.O_WRONLY|os.O_APPEND|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
}

// cancelSlurmStep ends the ranks on other hosts, which srun, unlike mpirun, lets outlive rank 0.
// It does nothing unless this host's task is that rank: the step may be the user's script or shell.
func cancelSlurmStep(rank0 int) {
	if os.Getenv("SLURM_STEP_ID") != "" && os.Getenv("SLURM_TASK_PID") == strconv.Itoa(rank0) {
		_ = scancel(ownSlurmStep()) // the agents end the ranks otherwise
	}
}

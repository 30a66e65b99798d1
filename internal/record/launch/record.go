package launch

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/attach"
	"mpitrace/internal/record/launch/child"
	"mpitrace/internal/record/parts"
	"mpitrace/internal/version"
	"mpitrace/shim/config"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// stallStatus is the exit status after --kill-on-stall, as that of timeout(1).
const stallStatus = shm.StallStatus

// A session is one recording, from the claim on its name to the sealed trace.
type session struct {
	*claim
	recording config.Recording
	run       trace.Run
	argv      []string // of the launcher; nil under "mpitrace exec"
	rank0     int      // its pid, under "mpitrace exec"
	keeper    *keeper
	messages  io.Writer
	earlier   earlierFiles
	tails     jobOutput
	summaries []trace.Summary // the latest that were published
	// launchParts counts the recorder's own parts, which have no pulse.
	launchParts atomic.Int32
}

// Record runs a launcher, and records the jobs that it starts. If nothing can be recorded, the
// launcher runs untraced.
func Record(opts Options, argv []string) {
	var news bytes.Buffer // of names, which holds only if the launcher starts
	s, in, err := prepare(opts, argv, &news)
	if err != nil {
		runUntraced(argv, err)
		return
	}
	defer s.release()
	s.findOutput(os.Getpid())
	launcher, err := child.Start(in.arguments(argv), in.remote(child.JobEnvironment()))
	if err != nil {
		s.abandon()
		return
	}
	s.speakThrough(os.Stderr)
	_, _ = news.WriteTo(s.messages)
	stopWatching := s.watch(func() { child.SetStatus(stallStatus) })
	stopWatchingHosts := s.watchHosts()
	exit := launcher.Wait()
	stopWatching()
	if stopWatchingHosts(exit) {
		s.run.KilledOnStall = true
	}
	s.recordFailedStart(exit)

	if s.run.KilledOnStall {
		exit = child.Exit{Status: stallStatus}
	}
	s.run.Status = exit.Status
	if signal := cmp.Or(exit.Signal, exit.Asked); signal != 0 {
		s.run.Signal, s.run.SignalAt = unix.SignalName(signal), exit.At.UnixNano()
	}
	s.finish()
}

func runUntraced(argv []string, cause error) {
	say(os.Stderr, "warning: the job runs untraced: %v", cause)
	child.Become(argv, child.JobEnvironment())
}

// abandon undoes a recording that never began.
func (s *session) abandon() {
	s.removeParts()
	s.earlier.moveBack()
}

func prepare(opts Options, argv []string, messages io.Writer) (*session, injection, error) {
	libraries, err := Libraries(os.Stderr)
	if err != nil {
		return nil, injection{}, err
	}
	recording, output, err := opts.recording(strings.ToLower(rand.Text()[:12]), "")
	if err != nil {
		return nil, injection{}, err
	}
	s, err := newSession(recording, output, filepath.Base(argv[0]), messages)
	if err != nil {
		return nil, injection{}, err
	}
	preload, err := preloadPath(libraries, s.recording.Parts)
	if err != nil {
		s.abandon()
		s.release()
		return nil, injection{}, err
	}
	in := injection{preload: preload, recording: s.recording}
	// These are no business of the agents, and an endpoint may hold a password.
	s.recording.KillOnStall, s.recording.OTLP, s.argv = opts.KillOnStall, opts.OTLP, argv
	s.recording.Metrics = opts.Metrics
	s.recording.Code, s.recording.DropOutput, s.recording.OnStall = opts.Code, opts.DropOutput, opts.OnStall
	if command, isLauncher := attach.ParseCommand(argv, child.JobEnvironment()); isLauncher {
		s.run.Hosts = strings.Join(command.Hosts(), " ")
		_ = parts.WriteRun(s.recording.Parts, &s.run) // newSession has warned of a failure
	}
	return s, in, nil
}

func newSession(recording config.Recording, output, program string, messages io.Writer) (*session, error) {
	earlier := noteEarlier(output)
	c, err := claimOutput(output, recording.Parts, messages)
	if err != nil {
		return nil, err
	}
	recording.Parts = cmp.Or(recording.Parts, c.folder())
	s := &session{
		claim: c, recording: recording, messages: messages, earlier: earlier,
		run: trace.Run{Version: version.String(), Program: program, Start: time.Now().UnixNano()},
	}
	noteDeadline(&s.run)
	// Other hosts may be able to write where this one can't, as to a disk that only they have.
	if err := parts.WriteRun(recording.Parts, &s.run); err != nil {
		say(messages, "warning: this host can't record: %v", err)
	}
	return s, nil
}

// recoverPanic is deferred around analysis, so that a defect in it can't change how the job ends.
func (s *session) recoverPanic() {
	if p := recover(); p != nil {
		say(s.messages, "warning: internal error, which does not affect the job: %v", p)
	}
}

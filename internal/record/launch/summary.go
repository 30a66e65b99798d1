package launch

import (
	"debug/elf"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"mpitrace/analyze"
	"mpitrace/internal/present/textreport"
	"mpitrace/trace"
)

// summarize prints a few lines, from totals alone.
func (s *session) summarize(t *trace.Trace) {
	defer s.recoverPanic()
	r, err := analyze.Trace(t, "", analyze.Options{StateOnly: true, Code: s.recording.Code})
	if err != nil {
		say(s.messages, "warning: %v", err)
		return
	}
	if s.recording.Quiet && looksTroubled(r, t) {
		// This is the last chance, should the mark be stuck or the disk be too full for it.
		if !tellOnce(s.recording, func() bool { s.speakUp(); return true }) {
			s.speakUp()
		}
	}
	_ = textreport.Summary(s.messages, r.Disclosed(), display(s.output)) // there is nowhere else to say it
}

func missingRanks(job *trace.Job) (missing []int32) {
	for rank := range int32(job.Size) {
		if job.Rank(rank) == nil {
			missing = append(missing, rank)
		}
	}
	return missing
}

// leftInit reports whether some rank has come through MPI_Init, which shows that all of them had started.
func leftInit(job *trace.Job) bool {
	for r := range job.Ranks {
		if r.Threading != "" || r.Finalized {
			return true
		}
	}
	return false
}

// containers are the runtimes that Contain does not serve.
var containers = []string{"docker", "podman", "podman-hpc", "shifter", "ch-run", "enroot", "sarus"}

func (s *session) explainNoRank(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		say(s.messages, "warning: what was recorded can't be read: %v", err)
		return
	}
	say(s.messages, "no MPI rank was traced, so there is no %s", display(s.output))
	for _, word := range s.argv {
		switch {
		case slices.Contains(containers, filepath.Base(word)):
			say(s.messages, "%s runs ranks in a container, which must see mpitrace's files and be given LD_PRELOAD: or run 'mpitrace exec' inside it", word)
			return
		case isStatic(word):
			say(s.messages, "%s is linked statically, so no library can be preloaded into it", word)
			return
		}
	}
	say(s.messages, "unless a warning above says why, the program may have made no MPI call, be linked statically with MPI, "+
		"run in a container other than Apptainer's or with LD_PRELOAD replaced, or run on hosts that do not share %s", s.recording.Parts)
}

// isStatic reports whether a word names a program that the dynamic loader never sees.
func isStatic(word string) bool {
	path, err := exec.LookPath(word)
	if err != nil {
		return false
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	program, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer program.Close()
	return !slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

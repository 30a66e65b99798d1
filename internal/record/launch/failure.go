package launch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/textreport"
	"mpitrace/internal/spool"
	"mpitrace/shim/config"
	"mpitrace/trace"
)

// tellingWait bounds the wait for a verdict that another rank has begun to tell.
const tellingWait = 2 * time.Second

// TellFailure is an agent.FailureTeller.
func TellFailure(recording config.Recording, pid int) {
	defer func() { _ = recover() }() // a defect of the analysis must not end the agent
	tellOnce(recording, func() bool {
		t, err := trace.OpenState(recording.Parts)
		if err != nil {
			return false
		}
		defer t.Close()
		r, err := analyze.Trace(t, "", analyze.Options{StateOnly: true, Code: recording.Code})
		if err != nil || len(r.Findings) == 0 || r.Findings[0].Severity != report.Error {
			return false
		}
		r.Outcome = report.Failed // though other ranks still run
		stderr, err := stderrOf(pid)
		if err != nil {
			return false
		}
		defer stderr.Close()
		return textreport.Summary(stderr, r.Disclosed(), display(recording.Output)) == nil
	})
}

// tellOnce calls tell, unless some host has. Others wait for that, since their end would end the
// job, and take over if it fails. The mark is empty until the verdict is out.
func tellOnce(recording config.Recording, tell func() (told bool)) (told bool) {
	path := tellingMark(recording)
	for start := time.Now(); time.Since(start) < tellingWait; time.Sleep(50 * time.Millisecond) {
		mark, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			if told = tell(); told {
				_, _ = mark.WriteString("told\n") // others merely wait longer
			} else {
				_ = os.Remove(path)
			}
			_ = mark.Close()
		}
		if !errors.Is(err, fs.ErrExist) {
			return told
		}
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			return true
		}
	}
	return false
}

func tellingMark(recording config.Recording) string {
	return filepath.Join(filepath.Dir(recording.Output), ".verdict."+recording.Run+".lock")
}

// forgetTelling clears a user's own folder. In a spool the mark stays, for ranks that fail later.
func forgetTelling(recording config.Recording) {
	if _, inSpool := spool.JobAt(recording.Output); recording.Quiet && !inSpool {
		_ = os.Remove(tellingMark(recording))
	}
}

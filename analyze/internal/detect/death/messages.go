package death

import (
	"regexp"
	"slices"
	"strings"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// This file finds the message of a death in the job's last output, where all ranks' lines are mixed.

var (
	// rankLabel is what launchers put before a line when asked to: "[1,3]<stderr>:", "[3] " or "3: ".
	rankLabel = regexp.MustCompile(`^(\[[^\]]*,\d+\]<std\w+>: ?|\[\d+\] | *\d+: )`)
	// banner opens and closes a message of Open MPI.
	banner = regexp.MustCompile(`^-{70,}$`)
	// aftermath has what launchers, libraries and runtimes print about any death.
	aftermath = regexp.MustCompile(`^\s*$|^={70,}$|^=   |^(mpitrace|srun|slurmstepd|mpirun|mpiexec)\S*[: ]|^\[[\w.-]+:\d+\]|^\[(mpiexec|proxy|cli_|unset)|` +
		`^Abort\(\d+\)|^application called MPI_Abort|^YOUR APPLICATION TERMINATED|^This typically refers|^Please see the FAQ|` +
		`^#\d+ +0x|^\s+at \S+:\d+$|^Error termination\.|^Backtrace for this error|^Program (received signal|aborted)|^Could not print backtrace`)
	complaint = regexp.MustCompile(`(?i)error|fatal|fail|cannot|can't|could not|unable|invalid|no such|not found|missing|abort`)

	pythonFrame = regexp.MustCompile(`^\s+File ".*", line \d+`)
	pythonError = regexp.MustCompile(`^[A-Za-z_][\w.]*(: .*)?$`)
)

const tracebackStart = "Traceback (most recent call last):"

// message has lines of output, which stay private.
type message []report.Quoted

func (lines message) statement() report.Statement {
	parts := make([]report.Statement, len(lines))
	for i, line := range lines {
		parts[i] = report.Say("%s", report.Quoted(strings.TrimSpace(string(line))))
	}
	return report.Join(parts, " | ")
}

// programOutput returns the kept lines that the program and its runtime may have written.
func programOutput(m *model.Model) (lines message) {
	all := m.Output()
	for i := 0; i < len(all); i++ {
		line := rankLabel.ReplaceAllString(string(all[i]), "")
		if banner.MatchString(line) {
			// Programs rule off their tables in the same way.
			length := slices.IndexFunc(all[i+1:], func(l report.Quoted) bool { return banner.MatchString(string(l)) })
			if length > 0 && slices.ContainsFunc(all[i+1:i+1+length], launcherSpeaks) {
				i += length + 1
			}
		} else if !aftermath.MatchString(line) {
			lines = append(lines, report.Quoted(line))
		}
	}
	return lines
}

var launcherWords = regexp.MustCompile(`MPI_ABORT|Open MPI|mpirun|mpiexec|prterun|orterun|Primary job`)

func launcherSpeaks(line report.Quoted) bool { return launcherWords.MatchString(string(line)) }

// lastMatch returns the index of the last line that matches, or -1.
func (lines message) lastMatch(pattern *regexp.Regexp) int {
	for i, line := range slices.Backward(lines) {
		if pattern.MatchString(string(line)) {
			return i
		}
	}
	return -1
}

// last returns, for each pattern that some line matches, the last such line.
func (lines message) last(patterns ...*regexp.Regexp) (found message) {
	for _, pattern := range patterns {
		if i := lines.lastMatch(pattern); i >= 0 {
			found = append(found, lines[i])
		}
	}
	return found
}

// closing returns the lines that are late enough to belong to the end.
func (lines message) closing() message {
	const most = 12
	return lines[max(len(lines)-most, 0):]
}

// lastWords returns the last line that complains, or else the last line.
func lastWords(m *model.Model) message {
	lines := programOutput(m).closing()
	if found := lines.last(complaint); found != nil {
		return found
	}
	return lines[max(len(lines)-1, 0):]
}

// traceback returns the exception of the last Python traceback, and its innermost frame outside packages.
func (lines message) traceback() message {
	start := -1
	for i, line := range lines {
		if strings.HasSuffix(string(line), tracebackStart) {
			start = i
		}
	}
	if start < 0 {
		return nil
	}
	var place message
	for i, line := range lines[start+1:] {
		switch text := string(line); {
		case pythonFrame.MatchString(text) && (place == nil || !strings.Contains(text, "-packages/") && !strings.Contains(text, "/lib/python")):
			place = message{line}
		case place != nil && pythonError.MatchString(text):
			if len(lines[start+1+i:]) > len(lines.closing()) {
				return nil // the program went on
			}
			return append(message{line}, place...)
		}
	}
	return nil
}

// tell gives a finding the message of a death and its advice, or says where the message is.
func tell(m *model.Model, f *report.Finding, said message, advice ...report.Statement) {
	f.Advice = advice
	if len(said) > 0 {
		f.Evidence = slices.Insert(f.Evidence, 0, report.Say("the job's output says: %s", said.statement()))
		return
	}
	if len(m.Output()) > 0 {
		return
	}
	where := report.Text("Any message is near the end of the job's error output, before those of the launcher.")
	if run := m.Job.Run; run != nil && run.NoOutput == trace.OutputNotAFile {
		where = where.Then(report.Text(" Send that to a file, and this report quotes it."))
	}
	f.Advice = append(slices.Clip(advice), where)
}

package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"mpitrace/analyze/report"
)

// phrase is something that a library or launcher prints, and that a verdict may rest on.
type phrase struct {
	// death, if set, is the only one for which the phrase stays. Without the lines around it, it
	// could pass for the cause of another.
	death report.Death
	// Of a match there stay the named groups, or else all. So they match nothing of the user's.
	pattern *regexp.Regexp
}

func says(death report.Death, pattern string) phrase {
	return phrase{death, regexp.MustCompile(pattern)}
}

// phrases follows the detectors that read output. The first that fits a line counts.
var phrases = []phrase{
	says("", `DUE TO TIME LIMIT \*\*\*|PBS: job killed: walltime|TERM_RUNLIMIT:|APPLICATION TIMED OUT|time limit for job execution has been reached`),
	says("", `set max locked memory|memlock limits are set too low|RLIMIT_MEMLOCK is`),
	says("", `(?i)(?P<a>ibv_(?:exp_|cmd_)?(?:reg_mr|create_(?:cq|qp|srq))|fi_mr_reg|register MR|libfabric error|\bOFI\b).*(?P<b>cannot allocate memory)`),
	says("", `(?i)failed to create a completion queue|cannot create cq|cannot register vbuf|OFI memory registration failed`),
	says("", `(?i)(RNR|receive-no-ready|receiver not ready|transport) retry (count(er)? )?exceeded|(RNR|WC)_RETRY_EXC(_ERR)?|completion with error \d{1,2}\b|`+
		`RETRY EXCEEDED ERROR|InfiniBand retry count between|unresponsive receiver \(|error - UNDELIVERABLE|`+
		`(local (protection|length)|remote (access|invalid request|operation)) (error|on)|endpoint timeout`),
	says("", `(?i)(?P<a>UD endpoint) .*(?P<b>timeout)`),
	says("", `(?i)retry (count|counter )? ?exceeded`),

	says(report.DeathByAbort, `(?P<a>Assertion) .*(?P<b>failed)`),
	says(report.DeathByAbort, `(free|malloc|realloc|munmap_chunk)\(\): |double free or corruption|corrupted (size|double)|\*\*\* (stack smashing|buffer overflow) detected \*\*\*`),
	says(report.DeathByException, `terminate called after throwing|terminating (with|due to) uncaught`),
	says(report.DeathByException, `Traceback \(most recent call last\):$`),
	says(report.DeathByCrash, `SUMMARY: AddressSanitizer: (SEGV|(heap|stack|global)-(buffer-overflow|use-after-(free|return|scope))|[a-zA-Z])`),
	says(report.DeathByCrash, `\[\d{1,7}\]PETSC ERROR: Caught signal number \d{1,2} |forrtl: severe \(\d{1,3}\)`),
	says(report.DeathByExit, `Fortran runtime error: |forrtl: severe|Error allocating \d{1,20} bytes|ERROR STOP`),
}

var (
	// libraryFailure is looked for apart, as a line may have it beside a phrase.
	libraryFailure = regexp.MustCompile(`mpi4py\.MPI\.Exception`)
	// otherFailure may stand in any program's output, and matters only after a library's complaint.
	otherFailure = regexp.MustCompile(`(?i)invalid (rank|root|tag|count|comm|datatype|buffer)|truncated`)

	pythonFrame  = regexp.MustCompile(`^(?:\S+ ?)?\s+File "(.*)", (line \d{1,9})`)
	pythonError  = regexp.MustCompile(`^(?:\[\S+ ?| *\d+: )?([A-Za-z_][\w.]*)(: .*)?$`)
	builtinError = regexp.MustCompile(`^(Assertion|Attribute|FileNotFound|Import|Index|Key|Memory|ModuleNotFound|Name|NotImplemented|OS|Overflow|` +
		`Permission|Recursion|Runtime|Type|Value|ZeroDivision)Error$|^mpi4py\.MPI\.Exception$`)
)

// output drops a job's output, but for the phrases and the outline of a traceback.
func (r *redactor) output(text string, deaths []report.Death) []byte {
	var kept []byte
	var inTraceback, hasFrame bool
	for line := range strings.Lines(text) {
		r.outputLines++
		line = strings.TrimSuffix(line, "\n")
		rest := phraseIn(line, deaths)
		switch frame, raised := pythonFrame.FindStringSubmatch(line), pythonError.FindStringSubmatch(line); {
		case strings.HasPrefix(rest, "Traceback"):
			inTraceback, hasFrame = true, false
		case inTraceback && frame != nil:
			rest, hasFrame = `  File "`+r.path(frame[1], true)+`", `+frame[2], true
		case inTraceback && hasFrame && raised != nil:
			name := builtinError.FindString(raised[1])
			if inTraceback = false; name == "" {
				name = r.alias(raised[1])
			}
			rest = strings.TrimSuffix(name+": "+rest, ": ")
		case libraryFailure.MatchString(line):
			rest = strings.TrimSuffix(libraryFailure.FindString(line)+": "+rest, ": ")
		}
		if rest == "" && len(kept) > 0 {
			rest = otherFailure.FindString(line)
		}
		if rest != "" {
			kept = append(append(kept, rest...), '\n')
		}
	}
	return kept
}

func phraseIn(line string, deaths []report.Death) string {
	for _, p := range phrases {
		match := p.pattern.FindStringSubmatch(line)
		if match == nil || p.death != "" && !slices.Contains(deaths, p.death) {
			continue
		}
		var named []string
		for i, name := range p.pattern.SubexpNames() {
			if name != "" && match[i] != "" {
				named = append(named, match[i])
			}
		}
		return cmp.Or(strings.Join(named, " ... "), match[0])
	}
	return ""
}

package trace

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"
)

// Summary is what a site needs to know of one job. It is small at any size of job, and has no
// output, arguments or environment. Fields that the report has too mean the same.
type Summary struct {
	// Run and Job identify the job, in every copy of its trace and of its summary.
	Run     string `json:"run"`
	Job     string `json:"job"`
	Version string `json:"version,omitempty"` // of mpitrace

	BatchJob string `json:"batch_job,omitempty"`
	User     string `json:"user,omitempty"` // as the job claims: only a file's owner proves anything
	Program  string `json:"program,omitempty"`
	Command  string `json:"command,omitempty"`

	// Started, Written and Expires are nanoseconds since 1970. A summary that is Live is replaced
	// before it Expires, unless its writer was killed.
	Started int64   `json:"started,omitempty"`
	Written int64   `json:"written,omitempty"`
	Expires int64   `json:"expires,omitempty"`
	Seconds float64 `json:"seconds"`

	Ranks int `json:"ranks"`
	Cores int `json:"cores"`
	Hosts int `json:"hosts"`
	// HostNames has fewer than Hosts only where their names are too irregular to fit.
	HostNames HostList `json:"host_names,omitempty"`

	Outcome       string `json:"outcome"`
	Live          bool   `json:"live,omitempty"`
	Stalled       bool   `json:"stalled,omitempty"`
	KilledOnStall bool   `json:"killed_on_stall,omitempty"`
	Partial       bool   `json:"partial,omitempty"`
	// StateOnly says that the history was not read, so what takes it is absent.
	StateOnly  bool `json:"state_only,omitempty"`
	ExitStatus *int `json:"exit_status,omitempty"`

	// Kind, Death, Severity and Verdict are of the leading finding, if there is one.
	Kind     string `json:"kind,omitempty"`
	Death    string `json:"death,omitempty"`
	Severity string `json:"severity,omitempty"`
	Verdict  string `json:"verdict,omitempty"`
	// Findings has the first of each kind, the leading one first.
	Findings []SummaryFinding `json:"findings,omitempty"`

	Efficiency *Efficiency `json:"efficiency,omitempty"`
	Lost       CoreSeconds `json:"lost"`
}

// SummaryFinding says where a finding puts the blame. The likeliest suspect comes first.
type SummaryFinding struct {
	Kind         string   `json:"kind"`
	Severity     string   `json:"severity"`
	Hosts        []string `json:"hosts,omitempty"`
	Links        []Link   `json:"links,omitempty"`
	SecondsSaved float64  `json:"seconds_saved,omitempty"`
}

// Link is a host's interface or RDMA port.
type Link struct {
	Host   string `json:"host"`
	Device string `json:"device"`
}

// Efficiency has the figures of the POP model, from 0 to 1.
type Efficiency struct {
	Parallel      float64 `json:"parallel"`
	LoadBalance   float64 `json:"load_balance"`
	Communication float64 `json:"communication"`
}

// CoreSeconds is the time that a job's cores lost. No second counts twice.
type CoreSeconds struct {
	Hang    float64 `json:"hang"`    // since the last progress of a job that has stalled
	Death   float64 `json:"death"`   // all the rest of a job that failed, or in which a rank died
	Waiting float64 `json:"waiting"` // in MPI, in any other job
}

// Total is the sum of the three.
func (c CoreSeconds) Total() float64 { return c.Hang + c.Death + c.Waiting }

// CoreSeconds returns what the job used, of which Lost is a part.
func (s *Summary) CoreSeconds() float64 { return float64(s.Cores) * s.Seconds }

// AsOf returns the summary as it holds at some time. Once it has expired nothing shows that the job
// is still there, nor how it ended.
func (s *Summary) AsOf(now time.Time) Summary {
	if s.Live && s.Expires != 0 && now.UnixNano() > s.Expires {
		return s.Abandoned()
	}
	return *s
}

// Abandoned returns the summary of a job that is no longer followed. One that was last seen stalled has hung.
func (s *Summary) Abandoned() Summary {
	left := *s
	switch left.Live = false; {
	case left.Outcome != "running":
	case left.Stalled:
		left.Outcome = "hung"
	default:
		left.Outcome = "unknown"
	}
	return left
}

// Supersedes reports whether s is a later summary of the same job as another.
func (s *Summary) Supersedes(other *Summary) bool {
	switch {
	case s.Run != other.Run || s.Job != other.Job:
		return false
	case s.Live != other.Live:
		return other.Live
	}
	return s.Written > other.Written
}

// The limits of summaries, which docs/trace-format.md states too.
const (
	maxSummaries     = 1 << 16
	maxSummariesSize = 16 << 20
	maxSummarySize   = 256 << 10
	maxFindings      = 16
	maxSuspects      = 16
	maxName          = 255
	maxVerdict       = 400
)

// Bounded returns the summary as a reader would get it: within the limits of the format, and with no
// figure out of range.
func (s *Summary) Bounded() Summary {
	b := *s
	for _, name := range []*string{&b.Run, &b.Job, &b.Version, &b.BatchJob, &b.User, &b.Program, &b.Outcome, &b.Kind, &b.Death, &b.Severity} {
		*name = shortened(*name, maxName)
	}
	b.Command, b.Verdict = shortened(b.Command, maxVerdict), shortened(b.Verdict, maxVerdict)
	if b.HostNames = HostList(defused(string(b.HostNames))); len(b.HostNames) > maxHostList {
		b.HostNames = ""
	}
	b.Started, b.Written, b.Expires = validWall(b.Started), validWall(b.Written), validWall(b.Expires)
	clamp(&b.Seconds, 0, time.Duration(maxTime).Seconds())
	clamp(&b.Ranks, 0, maxRanks)
	clamp(&b.Hosts, 0, maxRanks)
	clamp(&b.Cores, 0, 1<<30)
	left := b.CoreSeconds()
	for _, lost := range []*float64{&b.Lost.Hang, &b.Lost.Death, &b.Lost.Waiting} {
		clamp(lost, 0, left)
		left -= *lost
	}
	if e := s.Efficiency; e != nil {
		share := func(x float64) float64 { return min(max(x, 0), 1) }
		b.Efficiency = &Efficiency{share(e.Parallel), share(e.LoadBalance), share(e.Communication)}
	}
	b.Findings = nil
	for _, f := range truncated(s.Findings, maxFindings) {
		b.Findings = append(b.Findings, f.bounded(b.Seconds))
	}
	return b
}

func (f SummaryFinding) bounded(seconds float64) SummaryFinding {
	b := SummaryFinding{Kind: shortened(f.Kind, maxName), Severity: shortened(f.Severity, maxName), SecondsSaved: min(max(f.SecondsSaved, 0), seconds)}
	for _, host := range truncated(f.Hosts, maxSuspects) {
		b.Hosts = append(b.Hosts, shortened(host, maxName))
	}
	for _, link := range truncated(f.Links, maxSuspects) {
		b.Links = append(b.Links, Link{shortened(link.Host, maxName), shortened(link.Device, maxName)})
	}
	return b
}

// shortened returns one line of at most so many bytes.
func shortened(text string, most int) string {
	const ellipsis = "…"
	if text = defused(text); len(text) <= most {
		return text
	}
	end := most - len(ellipsis)
	for text[end]&0xc0 == 0x80 { // within a character
		end--
	}
	return text[:end] + ellipsis
}

// AppendSummaries appends the chunk that holds the summaries of a trace's jobs. After a Preamble
// that is a file of its own.
func AppendSummaries(dst []byte, all []Summary) ([]byte, error) {
	payload := binary.AppendUvarint(nil, uint64(len(all)))
	h := header{kind: kindSummary}
	for i := range all {
		record, err := cborEncoder.Marshal(all[i].Bounded())
		if err != nil {
			return dst, err
		}
		payload = append(binary.AppendUvarint(payload, uint64(len(record))), record...)
		h.to = max(h.to, Time(all[i].Written))
	}
	if len(all) > maxSummaries || len(payload) > maxSummariesSize {
		return dst, fmt.Errorf("the summaries of %d jobs exceed the limits of the format", len(all))
	}
	return appendChunk(dst, h, 0, payload)
}

func decodeSummaries(payload []byte) ([]Summary, error) {
	r := varints{data: payload}
	count := r.length(1)
	if count > maxSummaries {
		return nil, errMalformed
	}
	all := make([]Summary, 0, min(count, 16))
	for range count {
		record := r.bytes(r.length(1))
		if r.failed || len(record) > maxSummarySize {
			return nil, errMalformed
		}
		if err := screen(record); err != nil {
			return nil, err
		}
		var s Summary
		if err := cborDecoder.Unmarshal(record, &s); err != nil {
			return nil, err
		}
		all = append(all, s.Bounded())
	}
	if r.failed {
		return nil, errMalformed
	}
	return slices.Clip(all), nil
}

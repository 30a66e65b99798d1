// Package perfetto writes a job in the JSON trace format that ui.perfetto.dev opens.
package perfetto

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"mpitrace/export"
	"mpitrace/export/internal/digest"
	"mpitrace/trace"
)

// DefaultBudget is how many calls are slices of their own. The file then stays near 100 MB,
// which a browser can open.
const DefaultBudget = 250_000

const mostNetworkEvents = 100_000

// event is one entry of traceEvents. Times are microseconds from the job's first MPI call.
type event struct {
	Phase    string         `json:"ph"`
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	At       float64        `json:"ts"`
	Duration *float64       `json:"dur,omitempty"`
	Flow     int            `json:"id,omitempty"`
	Binding  string         `json:"bp,omitempty"`
	Args     map[string]any `json:"args,omitempty"`
}

type writer struct {
	job     *digest.Job
	out     *bufio.Writer // keeps the first error
	encoder *json.Encoder
	begun   bool

	kept    digest.Kept
	flows   int
	tracks  map[[2]int]int
	threads map[uint16]*digest.Summary // of the present rank, each with the calls folded since its last slice
}

// Write writes a process for each rank, with a track for each thread, and one for each host's
// network. It returns what the user should be told.
func Write(w io.Writer, source export.Source) (notices []string, err error) {
	job, err := digest.New(source)
	if err != nil {
		return nil, err
	}
	network := job.Network(mostNetworkEvents)
	p := &writer{job: job, out: bufio.NewWriterSize(w, 1<<16), tracks: map[[2]int]int{}, threads: map[uint16]*digest.Summary{}}
	p.encoder = json.NewEncoder(p.out)
	budget := cmp.Or(source.Budget, DefaultBudget)
	functions := job.Stretches(budget, func(*trace.Sample) bool { return true })
	if p.kept, err = job.Pick(budget-len(functions.Kept), network, nil); err != nil {
		return nil, err
	}
	_, _ = p.out.WriteString(`{"displayTimeUnit":"ns","traceEvents":[` + "\n")
	notices = append(job.Replay(p.kept, p).Notices("slices that count them", network), functions.Notices...)
	p.functions(functions.Kept)
	p.network(network)
	_, _ = p.out.WriteString(`],"metadata":`)
	_ = p.encoder.Encode(map[string]any{"verdict": job.Verdict(), "start": job.Wall(0).UTC(), "notices": notices})
	_, _ = p.out.WriteString("}\n")
	return notices, p.out.Flush()
}

func (p *writer) emit(e event) {
	if p.begun {
		_ = p.out.WriteByte(',')
	}
	p.begun = true
	_ = p.encoder.Encode(e)
}

func micros(d time.Duration) float64 { return float64(max(d, 0)) / 1e3 }

func args(lists ...[]digest.Fact) map[string]any {
	all := map[string]any{}
	for _, facts := range lists {
		for _, fact := range facts {
			all[fact.Name] = fact.Value
		}
	}
	return all
}

func (p *writer) name(what string, process, thread int, name string) {
	p.emit(event{Phase: "M", Name: what + "_name", Process: process, Thread: thread, Args: map[string]any{"name": name}})
}

// track numbers processes and threads as Linux does, which Perfetto assumes: from one, and no two alike.
func (p *writer) track(process, thread int) event {
	key := [2]int{process, thread}
	if p.tracks[key] == 0 {
		p.tracks[key] = p.job.Job.Size + len(p.job.Hosts) + 1 + len(p.tracks)
	}
	return event{Process: process + 1, Thread: p.tracks[key]}
}

func (p *writer) slice(on event, category, name string, from, to time.Duration, args map[string]any) {
	on.Phase, on.Category, on.Name, on.At, on.Duration, on.Args = "X", category, name, micros(from), new(micros(to-from)), args
	p.emit(on)
}

// Call implements digest.Visitor.
func (p *writer) Call(c *digest.Call) {
	folded := p.threads[c.Thread]
	if folded == nil {
		folded = new(digest.Summary)
		p.threads[c.Thread] = folded
	}
	if c.Notes == nil {
		folded.Add(p.job, c)
		return
	}
	on := p.track(int(c.Rank), int(c.Thread))
	p.flush(on, folded)
	category, name, all := "mpi", c.Func.String(), args(p.job.Arguments(c.Call), c.Findings())
	all["site"] = digest.Text(p.job.FramesOf(c).Lead().Value().String())
	switch {
	case c.Stuck:
		category, name, all["verdict"] = "stuck", name+" (stuck)", p.job.Verdict()
	case c.Folded:
		category, name = "polls", name+" (polling)"
	}
	p.slice(on, category, name, c.Enter, c.Exit, all)
	p.arrows(c)
}

func (p *writer) flush(on event, folded *digest.Summary) {
	if total := folded.Total(); total.Calls > 0 {
		p.slice(on, "folded", "folded calls", total.From, total.To, args(folded.Facts()))
	}
	*folded = (*folded)[:0]
}

// arrows joins a call to the sends of what it received. Each end binds to the slice around it, so it
// lies a little inside, whatever the order of events at one time and the rounding.
func (p *writer) arrows(c *digest.Call) {
	const inside = 2 * time.Nanosecond
	for _, m := range c.Received {
		if p.kept[digest.SenderOf(m)] == nil {
			continue
		}
		p.flows++
		from, to := p.track(int(m.From), int(m.Thread)), p.track(int(c.Rank), int(c.Thread))
		from.Phase, from.At = "s", micros(m.Sent+inside)
		to.Phase, to.At, to.Binding = "f", micros(max(c.Enter, c.Exit-inside)), "e"
		for _, end := range []event{from, to} {
			end.Name, end.Category, end.Flow = "message", "message", p.flows
			p.emit(end)
		}
	}
}

// EndRank implements digest.Visitor.
func (p *writer) EndRank(r *trace.Rank, hole digest.Hole) {
	notes := p.track(int(r.Rank), -1)
	process := notes.Process
	p.name("process", process, 0, fmt.Sprintf("rank %d on %s", r.Rank, p.job.HostName(r.Rank)))
	for _, thread := range slices.Sorted(maps.Keys(p.threads)) {
		on := p.track(int(r.Rank), int(thread))
		p.flush(on, p.threads[thread])
		p.name("thread", process, on.Thread, fmt.Sprint("thread ", thread))
	}
	clear(p.threads)
	for _, span := range hole.Spans {
		p.slice(notes, "gap", "history not in the trace", span[0], span[1], map[string]any{"calls_in_all_gaps": hole.Calls})
	}
	absence := p.job.Absence(r)
	if absence != nil {
		p.slice(notes, "outside", "outside MPI", absence.From, absence.To, map[string]any{"doing": absence.Doing})
	}
	ending := digest.Ending(r)
	if _, end := p.job.Life(r); ending != "" && p.job.Overlaps(p.job.Since(r.Rank, r.End.At), end) {
		p.slice(notes, "end", ending, end, end, nil)
	}
	if len(hole.Spans) > 0 || absence != nil || ending != "" {
		p.name("thread", process, notes.Thread, "notes")
	}
}

package otlp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	api "go.opentelemetry.io/otel/trace"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/export/internal/digest"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

const (
	mostNetworkEvents = 5000
	mostSpanEvents    = 100 // of the network, on one span
)

// span is a span that has not ended, so that links and events can still be added.
type span struct {
	api.Span
	from, to         time.Duration
	rank             int32 // of a single call, else trace.NoPeer
	received         []analyze.Message
	messages, events int // that it should link to, and that hit it
}

// builder nests spans as job, rank and call.
type builder struct {
	*plan
	tracer api.Tracer
	job    *digest.Job
	all    []*span
	single map[digest.ID]*span
}

func addSpans(tracer api.Tracer, job *digest.Job) (notices []string, err error) {
	network := job.Network(mostNetworkEvents)
	b := &builder{plan: newPlan(job, cmp.Or(job.Budget, DefaultBudget)), tracer: tracer, job: job, single: map[digest.ID]*span{}}
	functions := job.Stretches(b.calls, b.showsFunctionOf)
	kept, err := job.Pick(b.calls-len(functions.Kept), network, nil)
	if err != nil {
		return nil, err
	}
	root := b.startJob()
	for _, l := range b.lanes {
		b.startLane(root, l)
	}
	tally := job.Replay(kept, b)
	for _, l := range b.lanes {
		b.summarise(l)
	}
	b.addFunctions(functions.Kept)
	b.link()
	b.addEvents(root, network)
	notices = append(tally.Notices("summary spans", network), functions.Notices...)
	if len(b.lanes) < len(job.Ranks) {
		notices = append(notices, words.Count(len(job.Ranks), "rank")+" share "+words.Count(len(b.lanes), "span")+"; pick some with --ranks")
	}
	root.SetAttributes(attribute.Int64("mpi.calls", int64(tally.Single+tally.Folded+tally.Unheld)))
	if len(notices) > 0 {
		root.SetAttributes(attribute.StringSlice("mpitrace.notices", notices))
	}
	for _, s := range b.all {
		s.End(api.WithTimestamp(job.Wall(s.to)))
	}
	return notices, nil
}

func (b *builder) start(parent *span, name string, from, to time.Duration, facts ...digest.Fact) *span {
	ctx := context.Background()
	if parent != nil {
		ctx = api.ContextWithSpan(ctx, parent)
	}
	s := &span{from: from, to: to, rank: trace.NoPeer}
	_, s.Span = b.tracer.Start(ctx, name, api.WithTimestamp(b.job.Wall(from)), api.WithAttributes(attributes("mpi.", facts)...))
	b.all = append(b.all, s)
	return s
}

func attributes(prefix string, facts []digest.Fact) []attribute.KeyValue {
	all := make([]attribute.KeyValue, len(facts))
	for i, fact := range facts {
		switch key := attribute.Key(prefix + fact.Name); value := fact.Value.(type) {
		case int64:
			all[i] = key.Int64(value)
		case bool:
			all[i] = key.Bool(value)
		case string:
			all[i] = key.String(value)
		}
	}
	return all
}

func texts(lines []string) []string {
	safe := make([]string, min(len(lines), 32))
	for i := range safe {
		safe[i] = digest.Text(lines[i])
	}
	return safe
}

// fail makes a span an error that carries the verdict.
func (b *builder) fail(s *span) {
	s.SetStatus(codes.Error, b.job.Verdict())
	s.SetAttributes(attribute.String("mpitrace.verdict", b.job.Verdict()))
}

// title heads the trace in Jaeger: "job hung (deadlock: ranks 0-1)".
func title(job *digest.Job) string {
	name, lead := "job "+string(job.Report.Outcome), job.Lead()
	switch {
	case lead == nil:
		return name
	case len(lead.Culprits) > 0:
		return fmt.Sprintf("%s (%s: %s)", name, lead.Kind, words.Ranks(lead.Culprits))
	case len(lead.Hosts) > 0:
		return fmt.Sprintf("%s (%s: %s)", name, lead.Kind, digest.Text(lead.Hosts[0]))
	}
	return fmt.Sprintf("%s (%s)", name, lead.Kind)
}

func (b *builder) startJob() *span {
	job, analysis := b.job, b.job.Report
	root := b.start(nil, title(job), job.Start-b.headStart(b.lanes[0]), job.End,
		digest.Fact{Name: "job", Value: digest.Text(analysis.Job)}, digest.Fact{Name: "ranks", Value: int64(analysis.Ranks)})
	root.SetAttributes(attribute.String("mpitrace.outcome", string(analysis.Outcome)), attribute.String("mpitrace.verdict", job.Verdict()))
	if selection := job.String(); selection != "" {
		root.SetAttributes(attribute.String("mpitrace.selection", digest.Text(selection)))
	}
	if len(analysis.Problems) > 0 {
		root.SetAttributes(attribute.StringSlice("mpitrace.problems", texts(analysis.Problems)))
	}
	if len(analysis.Output) > 0 {
		root.SetAttributes(attribute.StringSlice("mpitrace.output", texts(analysis.Output)))
	}
	if analysis.HasError() || analysis.Outcome == report.Hung || analysis.Outcome == report.Failed {
		b.fail(root)
	}
	for _, f := range analysis.Findings {
		root.AddEvent(string(f.Kind), api.WithTimestamp(job.Wall(job.End)), api.WithAttributes(
			attribute.String("severity", string(f.Severity)), attribute.String("summary", digest.Text(f.Summary.String())),
			attribute.String("culprits", words.Ranges(f.Culprits)), attribute.String("waiting", words.Ranges(f.Waiting)),
			attribute.String("user_site", digest.Text(f.UserSite)),
			attribute.StringSlice("evidence", texts(report.Lines(f.Evidence))), attribute.StringSlice("advice", texts(report.Lines(f.Advice)))))
	}
	return root
}

func (b *builder) startLane(root *span, l *lane) {
	from, to := b.job.Life(l.ranks[0])
	var ranks []int32
	var hosts []string
	for _, r := range l.ranks {
		start, end := b.job.Life(r)
		from, to = min(from, start), max(to, end)
		ranks, hosts = append(ranks, r.Rank), append(hosts, b.job.HostName(r.Rank))
	}
	if b.grouped {
		from = b.job.Start - b.headStart(l)
	}
	slices.Sort(hosts)
	blamed := len(ranks) == 1 && b.job.Blames(ranks[0])
	l.span = b.start(root, words.Ranks(ranks), from, to)
	l.span.SetAttributes(attribute.String("host.name", words.List(slices.Compact(hosts))))
	if len(ranks) > 1 {
		l.span.SetAttributes(attribute.Int("mpi.ranks", len(ranks)))
		return
	}
	l.span.SetAttributes(attribute.Int("mpi.rank", int(ranks[0])), attribute.Int("process.pid", l.ranks[0].PID))
	if ending := digest.Ending(l.ranks[0]); ending != "" {
		l.span.SetAttributes(attribute.String("mpi.end", ending))
	}
	if blamed {
		l.span.SetAttributes(attribute.Bool("mpitrace.culprit", true), attribute.String("mpitrace.verdict", b.job.Verdict()))
	}
	if blamed && b.job.Report.HasError() {
		b.fail(l.span)
	}
	if absence := b.job.Absence(l.ranks[0]); absence != nil {
		b.start(l.span, "outside MPI", absence.From, absence.To, digest.Fact{Name: "doing", Value: absence.Doing})
	}
}

// Call implements digest.Visitor.
func (b *builder) Call(c *digest.Call) {
	l := b.laneOf[c.Rank]
	switch {
	case c.Notes == nil:
		l.folded.Add(b.job, c)
	case c.Open && (b.foldOpen || len(l.ranks) > 1):
		l.open.Add(b.job, c)
		l.stuck = l.stuck || c.Stuck
	default:
		s := b.startCall(l, c)
		b.single[c.ID], l.calls = s, append(l.calls, s)
	}
}

func (b *builder) startCall(l *lane, c *digest.Call) *span {
	s := b.start(l.span, c.Func.String(), c.Enter, c.Exit, slices.Concat(b.job.Arguments(c.Call), c.Findings())...)
	s.rank, s.received, s.messages = c.Rank, c.Received, c.Messages
	s.SetAttributes(attribute.Int("mpi.rank", int(c.Rank)), attribute.Int("thread.id", int(c.Thread)),
		attribute.String("host.name", b.job.HostName(c.Rank)))
	stack := b.job.FramesOf(c)
	if path := stack.Path(c.Func); len(path.Via) > 0 {
		s.SetAttributes(attribute.String("mpi.path", digest.Text(path.String())))
	}
	if site := stack.Lead(); site != nil {
		s.SetAttributes(attribute.String("mpi.site", digest.Text(site.String())))
		if site.Function != "" {
			s.SetAttributes(attribute.String("code.function.name", digest.Text(site.Function)))
		}
		if site.Line > 0 {
			s.SetAttributes(attribute.String("code.file.path", digest.Text(site.File)), attribute.Int("code.line.number", site.Line))
		}
	}
	if c.Stuck {
		b.fail(s)
	} else if c.Result != 0 {
		s.SetStatus(codes.Error, "the MPI library rejected the call")
	}
	return s
}

// EndRank implements digest.Visitor.
func (b *builder) EndRank(r *trace.Rank, hole digest.Hole) {
	if hole.Calls > 0 {
		b.laneOf[r.Rank].holes.Join(digest.Sum{Calls: hole.Calls, From: hole.Spans[0][0], To: hole.Spans[len(hole.Spans)-1][1]})
	}
}

// summarise gives a lane a span for each of its costliest folded functions, and one for the rest.
func (b *builder) summarise(l *lane) {
	add := func(name string, sums digest.Summary) *span {
		total := sums.Total()
		s := b.start(l.span, name, total.From, total.To, sums.Facts()...)
		s.SetAttributes(attribute.Bool("mpitrace.summary", true))
		return s
	}
	l.folded.Sort()
	for i := range min(len(l.folded), b.summaries) {
		sums := l.folded[i:]
		if i < b.summaries-1 {
			sums = sums[:1]
		}
		add(sums.Title()+" (folded)", sums)
	}
	if len(l.open) > 0 {
		s := add(l.open.Title()+" (not returned)", l.open)
		if l.calls = append(l.calls, s); l.stuck {
			b.fail(s)
		}
	}
	if holes := l.holes; holes.Calls > 0 {
		s := b.start(l.span, words.Count(holes.Calls, "call")+" not in the history", holes.From, holes.To,
			digest.Fact{Name: "calls", Value: int64(holes.Calls)})
		s.SetAttributes(attribute.Bool("mpitrace.summary", true))
	}
}

// link joins each receive to its sends, and counts those that have no span of their own.
func (b *builder) link() {
	for _, s := range b.all {
		unlinked := s.messages
		for _, m := range s.received {
			if send := b.single[digest.SenderOf(m)]; send != nil {
				s.AddLink(api.Link{SpanContext: send.SpanContext()})
				unlinked--
			}
		}
		if unlinked > 0 {
			s.SetAttributes(attribute.Int("mpitrace.unlinked_sends", unlinked))
		}
	}
}

// addEvents gives each span the gravest of the network events that hit it, and counts the rest.
func (b *builder) addEvents(root *span, network *digest.Network) {
	events := slices.Clone(network.Events)
	slices.SortStableFunc(events, func(a, b digest.NetworkEvent) int { return cmp.Compare(b.Gravity, a.Gravity) })
	for _, e := range events {
		shown := false
		for _, s := range b.hitBy(root, &e) {
			if s.events++; s.events > mostSpanEvents {
				s.SetAttributes(attribute.Int("mpitrace.omitted_events", s.events-mostSpanEvents))
				continue
			}
			s.AddEvent(e.Title(), api.WithTimestamp(b.job.Wall(e.Moment)), api.WithAttributes(attributes("network.", e.Facts())...))
			shown = true
		}
		if !shown {
			network.Omitted++
		}
	}
}

// hitBy returns the calls that a network event hit, or else their ranks or the job.
func (b *builder) hitBy(root *span, e *digest.NetworkEvent) []*span {
	var hit []*span
	for _, rank := range e.Ranks {
		l := b.laneOf[rank]
		target := l.span
		if i := slices.IndexFunc(l.calls, func(s *span) bool {
			return (s.rank == rank || s.rank == trace.NoPeer) && s.from <= e.Moment && e.Moment <= s.to
		}); i >= 0 {
			target = l.calls[i]
		}
		if !slices.Contains(hit, target) {
			hit = append(hit, target)
		}
	}
	if hit == nil {
		return []*span{root}
	}
	return hit
}

package report

import (
	"fmt"
	"path"
	"slices"
	"time"

	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// This file has the values that go into a Statement, each with its words.

// Rank reads "rank 3", or names a special peer such as trace.AnySource.
type Rank int32

func (r Rank) String() string {
	switch int32(r) {
	case trace.AnySource:
		return "any rank"
	case trace.ProcNull:
		return "MPI_PROC_NULL"
	case trace.IsRoot:
		return "MPI_ROOT"
	case trace.OutsideJob:
		return "a process of another job"
	case trace.InvalidPeer, trace.NoPeer:
		return "an invalid rank"
	}
	return fmt.Sprint("rank ", int32(r))
}

// Root reads "root 0", for the root of a collective.
type Root int32

func (r Root) String() string {
	if r < 0 {
		return Rank(r).String()
	}
	return fmt.Sprint("root ", int32(r))
}

// Ranks reads "rank 3" or "ranks 0-2,5".
type Ranks []int32

func (r Ranks) String() string { return words.Ranks(r) }

// Subject returns "rank 1 waits" or "ranks 1-2 wait".
func Subject(ranks []int32, one, many string) Statement {
	return Say("%s %s", Ranks(ranks), words.Agree(len(RankSet(ranks)), one, many))
}

// Host is the name of a host.
type Host string

// Hosts reads "h1, h2 and h3".
type Hosts []string

func (h Hosts) String() string { return words.List(h) }

// Tag reads "tag 7" or "any tag".
type Tag int32

func (t Tag) String() string {
	if int32(t) == trace.AnyTag {
		return "any tag"
	}
	return fmt.Sprint("tag ", int32(t))
}

// Op is the operation of a reduction, as trace.Signature has it.
type Op string

func (o Op) String() string {
	if o == "user" {
		return "a user's operation"
	}
	return string(o)
}

// Site reads "load_mesh (solver.c:118)". It holds nil where the place is unknown.
type Site struct{ *trace.Site }

func (s Site) String() string { return words.Site(s.Site) }

// Call reads "MPI_Bcast (150 MiB from root 0 on MPI_COMM_WORLD) at load_mesh (solver.c:118)", or as
// much of that as it has.
type Call struct {
	Func      calls.Func
	Arguments Statement
	In        Entry // the library's function that Site called, if the call is that library's own
	Site      Site
}

func (c Call) String() string {
	text := c.Func.String()
	if !c.Arguments.IsZero() {
		text += " (" + c.Arguments.String() + ")"
	}
	if c.In != (Entry{}) {
		text += " in " + c.In.String()
	}
	if c.Site.Site != nil {
		text += " at " + c.Site.String()
	}
	return text
}

// Comm is a communicator, window or file, told by the first of Name, MadeAt, Ranks and Members that it has.
type Comm struct {
	Kind    string // empty for one that MPI predefines
	Name    string
	MadeAt  Site
	Ranks   Ranks
	Members int
	// A Library's private duplicate has the communicator that it was given, and the user's line.
	Library     string
	DuplicateOf *Comm
}

func (c Comm) String() string {
	switch made := c.MadeAt.Site; {
	case c.Kind == "" && c.Name == "":
		return "a null, freed or unknown handle"
	case c.Kind == "":
		return c.Name
	case c.DuplicateOf != nil && made != nil && made.Line > 0:
		return fmt.Sprintf("%s's duplicate of %s from %s:%d", c.Library, c.DuplicateOf, path.Base(made.File), made.Line)
	case c.DuplicateOf != nil:
		return fmt.Sprintf("%s's duplicate of %s", c.Library, c.DuplicateOf)
	case c.Name != "":
		return fmt.Sprintf("%s %q", c.Kind, c.Name)
	case made != nil && made.Line > 0:
		return fmt.Sprintf("the %s made in %s:%d", c.Kind, path.Base(made.File), made.Line)
	case made != nil:
		return fmt.Sprintf("the %s made at %s", c.Kind, c.MadeAt)
	case c.Members > len(c.Ranks):
		return fmt.Sprintf("the %s of %s", c.Kind, words.Count(c.Members, "member"))
	}
	return fmt.Sprintf("the %s of %s", c.Kind, c.Ranks)
}

// Bytes reads "150 MiB".
type Bytes int64

func (b Bytes) String() string { return words.Size(int64(b)) }

// BytesBeside is a size with as many digits as tell it from another.
type BytesBeside struct{ Bytes, Other Bytes }

func (b BytesBeside) String() string {
	text, _ := words.ContrastSizes(int64(b.Bytes), int64(b.Other))
	return text
}

// ContrastBytes returns two sizes that are set against each other.
func ContrastBytes[N Integer](a, b N) (BytesBeside, BytesBeside) {
	return BytesBeside{Bytes(a), Bytes(b)}, BytesBeside{Bytes(b), Bytes(a)}
}

// Rate is in bytes per second, and reads "108 MB/s".
type Rate float64

func (r Rate) String() string { return words.Rate(float64(r)) }

// Duration reads "2.1s".
type Duration time.Duration

func (d Duration) String() string { return words.Duration(time.Duration(d)) }

// Seconds reads like a Duration.
type Seconds float64

func (s Seconds) String() string { return words.Seconds(float64(s)) }

// Share reads "12%".
type Share struct{ Part, Whole float64 }

func (s Share) String() string { return words.Percent(s.Part, s.Whole) }

// Integer is any type in which a trace counts.
type Integer interface {
	~int | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Number reads "1,234".
type Number int64

func (n Number) String() string { return words.Number(int64(n)) }

// Counted reads "1 message" or "1,024 messages".
type Counted struct {
	N    int64
	Noun string
}

// Count counts things whose plural ends in a plain s.
func Count[N Integer](n N, noun string) Counted { return Counted{int64(n), noun} }

func (c Counted) String() string { return words.Count(c.N, c.Noun) }

// Ordinal reads "3rd".
type Ordinal uint64

func (o Ordinal) String() string { return words.Ordinal(uint64(o)) }

// Times reads "never", "once" or "5 times".
type Times uint64

func (t Times) String() string {
	if t < 3 {
		return []string{"never", "once", "twice"}[t]
	}
	return words.Count(uint64(t), "time")
}

// List reads "a, b and c", and counts the rest of a long one.
type List []Statement

func (l List) String() string { return words.List(Lines(l)) }

// Command is a shell command that the reader may paste. Names from a trace must be quoted with words.Shell.
type Command string

// With returns a line of advice: the command, and apart from it where to run it or what it shows.
func (c Command) With(remark Statement) Statement { return Say("%s     %s", c, remark) }

// Stretch is the time that figures from the history cover: "the run", or where the history is cut
// "the 2.1s from 40s to 42s".
type Stretch struct {
	Cut  bool
	Held []Span
}

func (s Stretch) String() string {
	if !s.Cut {
		return "the run"
	}
	if len(s.Held) == 0 {
		return "no stretch of the run"
	}
	var seconds float64
	for _, span := range s.Held {
		seconds += span.To - span.From
	}
	// A moment at the end of the run would make them seem to span all of it.
	held := slices.DeleteFunc(slices.Clone(s.Held), func(span Span) bool { return span.To-span.From < seconds/float64(100*len(s.Held)) })
	between := func(from, to float64) string { return " from " + words.Seconds(from) + " to " + words.Seconds(to) }
	text, first, last := "the "+words.Seconds(seconds), held[0], held[len(held)-1]
	switch len(held) {
	case 1:
		return text + between(first.From, first.To)
	case 2:
		return text + between(first.From, first.To) + " and" + between(last.From, last.To)
	}
	return text + " in " + words.Number(len(held)) + " stretches" + between(first.From, last.To)
}

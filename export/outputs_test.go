package export_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	stdhtml "html"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"mpitrace/export"
	"mpitrace/export/dump"
	"mpitrace/export/internal/exporttest"
	"mpitrace/trace"
)

// This file reads each output back, as its user's tool would.

// call is what the outputs say of a call, or of a sum of calls.
type call struct {
	name, site    string
	calls, bytes  int64
	time, waiting time.Duration
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decode[T any](text string) (value T) {
	err := json.Unmarshal([]byte(text), &value)
	return must(value, err)
}

func written(t *testing.T, write func(io.Writer, export.Source) ([]string, error), source export.Source) (output string, notices []string) {
	t.Helper()
	var out strings.Builder
	notices, err := write(&out, source)
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), notices
}

func dumper(opened *trace.Trace) func(io.Writer, export.Source) ([]string, error) {
	return func(w io.Writer, _ export.Source) (notices []string, err error) {
		err = dump.Write(w, opened, opened.Jobs, dump.Options{JSON: true, Warn: func(text string) { notices = append(notices, text) }})
		return notices, err
	}
}

func nanos(seconds float64) time.Duration { return time.Duration(seconds * 1e9) }

func integer(text string) int64 {
	if text == "" {
		return 0
	}
	return must(strconv.ParseInt(text, 10, 64))
}

type jsonSum struct {
	Name, Call, Site string
	Calls, Bytes     int64
	Seconds, Waiting float64
}

type jsonReport struct {
	Functions []jsonSum
	Timeline  struct{ Sites, Sizes []jsonSum }
	Findings  []struct {
		Summary          string
		Evidence, Advice []string
	}
}

func fromJSON(sums []jsonSum) (all []call) {
	for _, s := range sums {
		all = append(all, call{s.Name + s.Call, s.Site, s.Calls, s.Bytes, nanos(s.Seconds), nanos(s.Waiting)})
	}
	return all
}

func dumpedCalls(output string) (all []call) {
	for line := range strings.Lines(output) {
		if decode[struct{ Record string }](line).Record != "call" {
			continue
		}
		r := decode[struct {
			Call, Site  string
			Bytes       int64
			Polls       int64 `json:"failed_polls"`
			Enter, Exit float64
		}](line)
		all = append(all, single(r.Call, r.Site, r.Bytes, r.Polls, nanos(r.Exit-r.Enter), 0))
	}
	return all
}

// single returns a call, or a run of failed polls, which is no time in MPI.
func single(name, site string, bytes, polls int64, spent, waiting time.Duration) call {
	if polls > 0 {
		spent = 0
	}
	return call{name, site, max(polls, 1), bytes, spent, waiting}
}

func perfettoCalls(output string) (all []call) {
	type slice struct {
		Name, Cat string
		Dur       float64
		Args      struct {
			Site    string
			Bytes   int64
			Polls   int64         `json:"failed_polls"`
			Waiting time.Duration `json:"waiting_ns"`
		}
	}
	for _, e := range decode[struct{ TraceEvents []slice }](output).TraceEvents {
		if name, _, _ := strings.Cut(e.Name, " "); strings.HasPrefix(name, "MPI_") {
			all = append(all, single(name, e.Args.Site, e.Args.Bytes, e.Args.Polls, nanos(e.Dur/1e6), e.Args.Waiting))
		}
	}
	return all
}

func otlpCalls(output string) (all []call) {
	type span struct {
		Name, StartTimeUnixNano, EndTimeUnixNano string
		Attributes                               []struct {
			Key   string
			Value struct{ StringValue, IntValue string }
		}
	}
	type file struct {
		ResourceSpans []struct{ ScopeSpans []struct{ Spans []span } }
	}
	for _, s := range decode[file](output).ResourceSpans[0].ScopeSpans[0].Spans {
		values := map[string]string{"mpi.site": "an unknown place"}
		for _, a := range s.Attributes {
			values[a.Key] = a.Value.StringValue + a.Value.IntValue
		}
		if strings.HasPrefix(s.Name, "MPI_") {
			all = append(all, single(s.Name, values["mpi.site"], integer(values["mpi.bytes"]), integer(values["mpi.failed_polls"]),
				time.Duration(integer(s.EndTimeUnixNano)-integer(s.StartTimeUnixNano)), time.Duration(integer(values["mpi.waiting_ns"]))))
		}
	}
	return all
}

func tableCalls(rows []exporttest.Row) (all []call) {
	for _, r := range rows {
		if r.Int("calls") > 0 {
			all = append(all, call{r["call"], r["site"], r.Int("calls"), r.Int("bytes"), time.Duration(r.Int("time_ns")), time.Duration(r.Int("waiting_ns"))})
		}
	}
	return all
}

func pprofSums(output string) (all []call) {
	for _, s := range must(profile.ParseData([]byte(output))).Sample {
		if s.Value[0] == 0 && s.Value[3] == 0 {
			continue // it has no MPI call
		}
		site := "an unknown place"
		if line := s.Location[1].Line[0]; line.Line > 0 {
			site = fmt.Sprintf("%s (%s:%d)", line.Function.Name, line.Function.Filename, line.Line)
		}
		v := s.Value
		all = append(all, call{s.Location[0].Line[0].Function.Name, site, v[3], v[4], time.Duration(v[0]), time.Duration(v[1])})
	}
	return all
}

var (
	siteRow  = regexp.MustCompile(`<td>(MPI_\w+)</td><td class="code">(.*)</td>` + strings.Repeat(`\s*<td class="number" data-value="(\d+)".*`, 4))
	timeline = regexp.MustCompile(`id="timeline" data-packed="(.*?)"`)
	tag      = regexp.MustCompile(`<[^>]*>`)
)

func htmlSums(page string) (all []call) {
	for _, m := range siteRow.FindAllStringSubmatch(page, -1) {
		all = append(all, call{m[1], stdhtml.UnescapeString(m[2]), integer(m[3]), integer(m[4]), time.Duration(integer(m[5])), time.Duration(integer(m[6]))})
	}
	return all
}

// htmlSizes returns the sizes that the timeline gives for the calls of a function.
func htmlSizes(page, name string) (sizes []string) {
	packed := must(base64.StdEncoding.DecodeString(timeline.FindStringSubmatch(page)[1]))
	type kind struct {
		Name  string
		Facts [][2]string
	}
	for _, k := range decode[struct{ Kinds []kind }](string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed))))))).Kinds {
		for _, fact := range k.Facts {
			if k.Name == name && fact[0] == "size" {
				sizes = append(sizes, fact[1])
			}
		}
	}
	return sizes
}

// oneLine undoes the layout of a text.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func htmlText(page string) string {
	return oneLine(stdhtml.UnescapeString(tag.ReplaceAllString(page, " ")))
}

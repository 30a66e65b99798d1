// Package otf2test reads an archive with OTF2's own otf2-print, and compares it with its trace.
package otf2test

import (
	"bytes"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

// Event is one that otf2-print shows.
type Event struct {
	Kind           string
	Location, Time uint64
	Text           string // its fields, and then its attributes
}

// Archive is what otf2-print shows.
type Archive struct {
	Definitions string // with single spaces
	Events      []Event
}

// Rank returns the rank of the event's location.
func (e Event) Rank() int32 { return int32(e.Location) }

func (e Event) after(label string) string {
	_, rest, _ := strings.Cut(e.Text, label)
	return rest
}

func leadingNumber(text string) uint64 {
	n, _ := strconv.ParseUint(text[:len(text)-len(strings.TrimLeft(text, "0123456789"))], 10, 64)
	return n
}

// Number returns a field such as Length, or zero.
func (e Event) Number(field string) uint64 { return leadingNumber(e.after(field + ": ")) }

// Name returns the name of the definition that a field refers to.
func (e Event) Name(field string) string {
	name, _, _ := strings.Cut(e.after(field+`: "`), `" <`)
	return name
}

// Reference returns the ID of that definition. For a peer or a root it is that of its location.
func (e Event) Reference(field string) uint64 {
	_, id, _ := strings.Cut(e.after(field+": "), `" <`)
	return leadingNumber(id)
}

// Attribute returns the value of a numeric attribute, or zero.
func (e Event) Attribute(name string) uint64 {
	_, value, _ := strings.Cut(e.after(`("`+name+`" <`), "UINT64; ")
	return leadingNumber(value)
}

// Print runs otf2-print, which must have nothing to complain of.
func Print(t *testing.T, anchor string, flags ...string) string {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.CommandContext(t.Context(), mpitest.NeedProgram(t, "otf2-print"), append(flags, "-Werror", anchor)...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatalf("otf2-print %s: %v\n%s", flags, err, &complaints)
	}
	for line := range strings.Lines(string(out)) {
		if strings.Contains(line, "INVALID") || strings.HasPrefix(line, "UNKNOWN") {
			t.Fatalf("otf2-print %s shows: %s", flags, line)
		}
	}
	return string(out)
}

// Read also checks what any archive must hold to.
func Read(t *testing.T, anchor string) *Archive {
	t.Helper()
	Print(t, anchor, "--silent")
	a := &Archive{Definitions: regexp.MustCompile(" +").ReplaceAllString(Print(t, anchor, "-G"), " ")}
	_, events, _ := strings.Cut(Print(t, anchor), "-\n")
	for line := range strings.Lines(events) {
		words := strings.Fields(line)
		if len(words) < 3 {
			continue
		}
		if words[0] == "ADDITIONAL" {
			a.Events[len(a.Events)-1].Text += " " + strings.Join(words[2:], " ")
			continue
		}
		a.Events = append(a.Events, Event{words[0], leadingNumber(words[1]), leadingNumber(words[2]), strings.Join(words[3:], " ")})
	}
	a.checkOrder(t)
	return a
}

// checkOrder checks times, nesting, requests and the numbers of events against the definitions.
func (a *Archive) checkOrder(t *testing.T) {
	t.Helper()
	clock := Event{Text: a.Definitions}
	now := clock.Number("Global Offset")
	end := now + clock.Number("Length")
	stacks, counts, pending := map[uint64][]uint64{}, map[uint64]uint64{}, map[[2]uint64]string{}
	begunBy := map[string]string{
		"MPI_ISEND_COMPLETE": "MPI_ISEND", "MPI_IRECV": "MPI_IRECV_REQUEST", "NON_BLOCKING_COLLECTIVE_COMPLETE": "NON_BLOCKING_COLLECTIVE_REQUEST",
	}
	for _, e := range a.Events {
		if e.Time < now || e.Time > end {
			t.Fatalf("%+v is not between %d and %d", e, now, end)
		}
		now = e.Time
		counts[e.Location]++
		stack, request := stacks[e.Location], [2]uint64{uint64(e.Rank()), e.Number("Request")}
		switch e.Kind {
		case "ENTER":
			stacks[e.Location] = append(stack, e.Reference("Region"))
		case "LEAVE":
			if len(stack) == 0 || stack[len(stack)-1] != e.Reference("Region") {
				t.Fatalf("%+v while in the regions %v", e, stack)
			}
			stacks[e.Location] = stack[:len(stack)-1]
		case "MPI_ISEND", "MPI_IRECV_REQUEST", "NON_BLOCKING_COLLECTIVE_REQUEST":
			if pending[request] != "" {
				t.Fatalf("%+v begins a pending request", e)
			}
			pending[request] = e.Kind
		case "MPI_ISEND_COMPLETE", "MPI_IRECV", "NON_BLOCKING_COLLECTIVE_COMPLETE", "MPI_REQUEST_CANCELLED":
			if pending[request] == "" || e.Kind != "MPI_REQUEST_CANCELLED" && pending[request] != begunBy[e.Kind] {
				t.Fatalf("%+v ends a request that began with %q", e, pending[request])
			}
			delete(pending, request)
		}
	}
	for _, defined := range regexp.MustCompile(`(?m)^LOCATION (\d+) .*# Events: (\d+)`).FindAllStringSubmatch(a.Definitions, -1) {
		location := leadingNumber(defined[1])
		if counts[location] != leadingNumber(defined[2]) || len(stacks[location]) > 0 {
			t.Errorf("%d events, which end in the regions %v, of %s", counts[location], stacks[location], defined[0])
		}
		delete(counts, location)
	}
	if len(counts) > 0 || len(a.Events) == 0 {
		t.Errorf("%d events, with the undefined locations %v", len(a.Events), counts)
	}
}

// Where returns the events of a kind whose text has all of the phrases.
func (a *Archive) Where(kind string, phrases ...string) (found []Event) {
events:
	for _, e := range a.Events {
		for _, phrase := range phrases {
			if !strings.Contains(e.Text, phrase) {
				continue events
			}
		}
		if e.Kind == kind {
			found = append(found, e)
		}
	}
	return found
}

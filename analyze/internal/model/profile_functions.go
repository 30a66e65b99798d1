package model

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"
	"time"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// FunctionTime is the time outside MPI in which a function was the innermost.
type FunctionTime struct {
	frames.Function
	// Frames is its costliest stack through the user's line that has most of its time.
	Frames       frames.Stack
	Time, OffCPU time.Duration
	// Held is the part of Time that is off the CPU or in file I/O.
	Held  time.Duration
	Count uint64
}

// Site returns that line, or without one the function's own.
func (f *FunctionTime) Site() report.Site { return f.Frames.Lead().Value() }

// Statement reads "smooth (grid.c:40)", or for a library's "dgemm_ in OpenBLAS, from solve (app.c:7)".
func (f *FunctionTime) Statement() report.Statement {
	user := f.Frames.User()
	if user != nil && user.Function == f.Name && user.Line > 0 {
		return report.Say("%s", user.Value())
	}
	name := f.String()
	if user == nil || user.Line == 0 && (user.Function == "" || user.Function == f.Name) {
		return report.Say("%s", name)
	}
	if f.Library == "" && f.Frames[0] == user {
		return report.Say("%s, at %s", name, user.Value())
	}
	return report.Say("%s, from %s", name, user.Value())
}

func (f *FunctionTime) add(s *Spent) {
	f.Time, f.Count = f.Time+s.Time, f.Count+s.Count
	if s.State == trace.OffCPU {
		f.OffCPU += s.Time
	}
	if s.State == trace.OffCPU || IsFileIO(s.Doing) {
		f.Held += s.Time
	}
}

// functionSums adds up samples by function.
type functionSums struct {
	index *frames.Index
	// inclusive counts what libraries do for the user's function that called them.
	inclusive bool
	sums      map[frames.Function]*functionSum
}

type functionSum struct {
	FunctionTime
	places map[userPlace]*placeSum
}

// userPlace is the line that leads a stack, and the user's nearest callers of that.
type userPlace [3]trace.LineKey

func placeOf(stack frames.Stack) (place userPlace) {
	for i, f := 0, stack.Lead(); i < len(place) && f != nil; i, f = i+1, stack.User() {
		place[i], stack = f.Key(), stack[slices.Index(stack, f)+1:]
	}
	return place
}

type placeSum struct {
	FunctionTime
	costliest time.Duration
}

// running returns the function that a sample counts for, and the frames that surely led there. Python
// frames that were read late are a fair sample of the program, but need not have called this native code.
func (t *functionSums) running(s *Spent) (frames.Function, frames.Stack) {
	function, stack := t.index.Running(s.Stack)
	if user := stack.User(); t.inclusive && user != nil && user.Function != "" {
		return frames.Function{Name: user.Function, File: path.Base(user.File)}, stack[slices.Index(stack, user):]
	}
	function.Name = cmp.Or(function.Name, s.Syscall)
	if python := slices.IndexFunc(stack, func(f *frames.Frame) bool { return f.Python }); s.PythonLate && python > 0 {
		stack = stack[:python]
	}
	return function, stack
}

func (t *functionSums) add(spent []Spent) *functionSums {
	for i := range spent {
		s := &spent[i]
		if !s.Works() {
			continue
		}
		function, stack := t.running(s)
		if function.Name == "" {
			continue
		}
		sum := t.sums[function]
		if sum == nil {
			sum = &functionSum{FunctionTime{Function: function}, map[userPlace]*placeSum{}}
			t.sums[function] = sum
		}
		key := placeOf(stack)
		place := sum.places[key]
		if place == nil {
			place = &placeSum{FunctionTime: FunctionTime{Function: function}}
			sum.places[key] = place
		}
		if s.Time >= place.costliest {
			place.costliest, place.Frames = s.Time, stack
		}
		sum.add(s)
		place.add(s)
	}
	return t
}

// heaviest returns the heaviest place of the heaviest line. A line of the user's goes before any other.
func (sum *functionSum) heaviest(weight func(userPlace) time.Duration) userPlace {
	weights, lines := map[userPlace]time.Duration{}, map[trace.LineKey]time.Duration{}
	for key, place := range sum.places {
		if weights[key] = weight(key); place.Frames.User() == nil {
			lines[key[0]] = math.MinInt64
		} else {
			lines[key[0]] += weights[key]
		}
	}
	return slices.MaxFunc(slices.Collect(maps.Keys(sum.places)), func(a, b userPlace) int {
		if order := cmp.Or(cmp.Compare(lines[a[0]], lines[b[0]]), cmp.Compare(weights[a], weights[b])); order != 0 {
			return order
		}
		return slices.CompareFunc(sum.places[b].Frames, sum.places[a].Frames, func(x, y *frames.Frame) int { return cmp.Compare(x.String(), y.String()) })
	})
}

// timeAt may be called on nil.
func (sum *functionSum) timeAt(key userPlace) time.Duration {
	if sum == nil || sum.places[key] == nil {
		return 0
	}
	return sum.places[key].Time
}

// sorted returns the functions that samples show at work, the costliest first.
func (t *functionSums) sorted() []FunctionTime {
	list := make([]FunctionTime, 0, len(t.sums))
	for _, sum := range t.sums {
		sum.Frames = sum.places[sum.heaviest(sum.timeAt)].Frames
		list = append(list, sum.FunctionTime)
	}
	slices.SortFunc(list, func(a, b FunctionTime) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Library, b.Library), cmp.Compare(a.File, b.File))
	})
	return list
}

func (m *Model) newFunctionSums(inclusive bool) *functionSums {
	return &functionSums{m.Frames, inclusive, map[frames.Function]*functionSum{}}
}

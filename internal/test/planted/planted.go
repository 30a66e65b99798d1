// Package planted draws correct MPI programs, plants one misuse in each, and judges the reports on them.
package planted

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mpitrace/internal/test/mpitest"
)

const source = "testdata/planted/episodes.c"

// Kinds has the kind of finding for each class of fault.
var Kinds = []string{
	"type-mismatch", "resource-leak", "invalid-argument", "thread-misuse", "rma-misuse", "message-race", "collective-mismatch", "buffer-race",
}

// Libraries are those that programs are run on.
var Libraries = []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4}

// A Fault is one misuse that the program can commit.
type Fault struct {
	Name    string
	Kinds   []string // that a report may give it; the first is its class
	episode string
	lines   []int
}

var (
	function = regexp.MustCompile(`^static void \*?(\w+)\(`)
	mark     = regexp.MustCompile(`(?://|;) ([a-z|]+-[a-z|-]+): ([a-z -]+)`)
	episode  = regexp.MustCompile(`EPISODE\((\w+)\),`)
	// threaded has the episodes that decide the thread level, by the functions of their threads.
	threaded = map[string]string{"sum_in_thread": "worker", "listen_in_thread": "listener"}
)

// A Repertoire is what the program can play and plant.
type Repertoire struct {
	Faults   []Fault
	episodes []string
}

// Read takes the Repertoire from the marks in the program's source.
func Read(t mpitest.T) (r Repertoire) {
	t.Helper()
	text, err := os.ReadFile(mpitest.Path(source))
	mpitest.Must(t, err)
	var inside string
	for i, line := range strings.Split(string(text), "\n") {
		if name := function.FindStringSubmatch(line); name != nil {
			inside = cmp.Or(threaded[name[1]], name[1])
		}
		for _, marked := range mark.FindAllStringSubmatch(line, -1) {
			for name := range strings.FieldsSeq(marked[2]) {
				if r.index(name) < 0 {
					r.Faults = append(r.Faults, Fault{Name: name, Kinds: strings.Split(marked[1], "|"), episode: inside})
				}
				f := &r.Faults[r.index(name)]
				f.lines = append(f.lines, i+1)
			}
		}
		for _, name := range episode.FindAllStringSubmatch(line, -1) {
			if name[1] != "worker" && name[1] != "listener" {
				r.episodes = append(r.episodes, name[1])
			}
		}
	}
	return r
}

func (r Repertoire) index(name string) int {
	return slices.IndexFunc(r.Faults, func(f Fault) bool { return f.Name == name })
}

// A Program is a series of episodes, with a Fault in one unless it is a twin.
type Program struct {
	Fault
	library      *mpitest.Library
	ranks, place int
	check, twin  bool
	script       []string
}

// Draw returns a program with the named fault. The seed decides its episodes and their
// communicators, partners, datatypes and sizes.
func (r Repertoire) Draw(seed uint64, fault string, library *mpitest.Library) Program {
	random := rand.New(rand.NewPCG(seed, uint64(r.index(fault))))
	p := Program{Fault: r.Faults[r.index(fault)], library: library, ranks: 2 + random.IntN(2)}
	if p.check = random.IntN(2) == 0 || p.Kinds[0] == "buffer-race"; p.Kinds[0] == "message-race" {
		p.ranks = 3
	}
	length := 3 + random.IntN(4)
	p.place = random.IntN(length)
	for i := range length {
		name := r.episodes[random.IntN(len(r.episodes))]
		if i == p.place {
			name = p.episode
		}
		p.script = append(p.script, fmt.Sprintf("%s:%d", name, random.IntN(1e6)))
	}
	return p
}

// Twin returns the same program without its fault.
func (p Program) Twin() Program {
	p.twin = true
	return p
}

func (p Program) arguments() []string {
	if p.twin {
		p.Name = "none"
	}
	return append([]string{p.Name, strconv.Itoa(p.place)}, p.script...)
}

func (p Program) String() string {
	return fmt.Sprintf("%q on %d ranks of %s, --check=%t", strings.Join(p.arguments(), " "), p.ranks, p.library, p.check)
}

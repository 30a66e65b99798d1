package symbolize

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "symbolize" {
		if Serve(os.Stdin, os.Stdout) != nil {
			os.Exit(1)
		}
		return
	}
	m.Run()
}

// build runs a script that makes ./app from testdata, and returns the bare sites that it prints and
// what they should become.
func build(t *testing.T, script string) (bare, want []trace.Site) {
	t.Helper()
	dir := mpitest.Dir(t)
	mpitest.Must(t, os.CopyFS(dir, os.DirFS("testdata")))
	mpitest.NeedProgram(t, strings.Fields(script)[0])
	script = "O='-O2 -fno-optimize-sibling-calls'; gcc -g -c site.c; " + script + `; "$PWD/app"`
	for line := range strings.Lines(mpitest.Command("sh", "-ec", script).In(dir).OK(t).Stdout) {
		var site trace.Site
		_, err := fmt.Sscan(line, &site.Module, &site.Offset, &site.Function, &site.Line)
		mpitest.Must(t, err)
		bare, want = append(bare, trace.Site{Module: site.Module, Offset: site.Offset}), append(want, site)
	}
	if len(bare) < 4 {
		t.Fatalf("too few sites: %v", want)
	}
	return bare, want
}

const (
	plainC     = "gcc -g $O main.c elsewhere.c site.o -o app"
	splitDebug = "; objcopy --only-keep-debug app app.debug; strip app; objcopy --add-gnu-debuglink=app.debug app"
)

func TestFunctionsAndLines(t *testing.T) {
	for name, script := range map[string]string{
		"optimised":        plainC,
		"fixed address":    "gcc -g -O0 -no-pie site.o main.c elsewhere.c -o app",
		"DWARF 4":          plainC + " -gdwarf-4",
		"compressed":       plainC + " -gz",
		"link-time":        plainC + " -flto",
		"discarded code":   plainC + " -ffunction-sections -Wl,--gc-sections",
		"no index":         "clang -g $O site.o main.c elsewhere.c -o app",
		"shared library":   "gcc -g $O -shared -fPIC elsewhere.c -o lib.so; gcc -g $O main.c site.o $PWD/lib.so -o app",
		"debug file":       plainC + splitDebug,
		"debug file, CRC":  plainC + " -Wl,--build-id=none" + splitDebug + "; mkdir .debug; mv app.debug .debug",
		"C++":              "g++ -g $O site.o main.cpp -o app",
		"Fortran":          "gfortran -g -O0 site.o main.F90 -o app",
		"Fortran, inlined": "gfortran -g $O site.o main.F90 -o app",
	} {
		t.Run(name, func(t *testing.T) {
			sites, want := build(t, script)
			Resolve(sites)
			for i, got := range sites {
				_, err := os.Stat(got.File)
				if got.Function != want[i].Function || got.Line != want[i].Line || err != nil {
					t.Errorf("got %s at %s:%d, want %s at line %d", got.Function, got.File, got.Line, want[i].Function, want[i].Line)
				}
			}
		})
	}
}

func TestWithoutDebugInformation(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"symbols":       {plainC + " -g0", "main hidden hidden hidden elsewhere"},
		"only exported": {plainC + " -s -rdynamic", "main    elsewhere"},
		"stale debug file": {
			plainC + splitDebug + "; gcc -g main.c elsewhere.c site.o -o app.debug", "    ",
		},
		"Fortran": {"gfortran site.o main.F90 -o app", "MAIN mesh::refine outside_ contained"},
	} {
		t.Run(name, func(t *testing.T) {
			sites, _ := build(t, c.script)
			Resolve(sites)
			var functions []string
			for _, site := range sites {
				functions = append(functions, site.Function)
				if site.Line != 0 || (site.Within > 0) != (site.Function != "") || site.Within > 200 {
					t.Errorf("want no line, and an offset just with a symbol: %+v", site)
				}
			}
			if got := strings.Join(functions, " "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestDamagedModulesKeepTheirSites(t *testing.T) {
	bare, _ := build(t, plainC)
	image, err := os.ReadFile(bare[0].Module)
	mpitest.Must(t, err)
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 300 {
		damaged := slices.Clone(image)
		for range 40 {
			damaged[len(damaged)-1-random.IntN(8000)] = byte(random.Uint32()) // the tables lie at the end
		}
		if round%10 == 0 {
			damaged = damaged[:random.IntN(len(damaged))]
		}
		mpitest.Must(t, os.WriteFile(bare[0].Module, damaged, 0o600))
		sites := append(slices.Clone(bare), trace.Site{Module: "/", Offset: 1}, trace.Site{Module: "/no/such/file", Offset: 1})
		Resolve(sites)
		if after, _ := os.ReadFile(bare[0].Module); !slices.Equal(after, damaged) || sites[0].Offset != bare[0].Offset {
			t.Fatalf("round %d changed the file or a site", round)
		}
	}
}

func TestInChild(t *testing.T) {
	bare, _ := build(t, plainC)
	latin1 := bare[0]
	latin1.Module += "-caf\xe9"
	mpitest.Must(t, os.Link(bare[0].Module, latin1.Module))
	bare = append(bare, latin1, trace.Site{ID: 7, Module: "/no/such/file", Offset: 1})
	want := slices.Clone(bare)
	Resolve(want)
	self, err := filepath.Abs(os.Args[0])
	mpitest.Must(t, err)
	if got, err := InChild(t.Context(), self, bare); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if got, err := InChild(ended, self, bare); err == nil || !reflect.DeepEqual(got, bare) {
		t.Errorf("want an error and the bare sites, got %v, %v", got, err)
	}
}

func TestDemangled(t *testing.T) {
	for symbol, want := range map[string]string{
		"_ZN9LAMMPS_NS9CommBrick12forward_commEi": "LAMMPS_NS::CommBrick::forward_comm",
		"_Z5solveIdEvT_.isra.0":                   "solve",
		"__my_mesh_MOD_refine":                    "my_mesh::refine",
		"mesh_mp_refine_":                         "mesh::refine",
		"_QMmeshPrefine":                          "mesh::refine",
		"nanosleep@@GLIBC_2.2.5":                  "nanosleep",
	} {
		if got := demangled(symbol); got != want {
			t.Errorf("%s: got %s, want %s", symbol, got, want)
		}
	}
}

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
		"optimised":              plainC,
		"fixed address":          "gcc -g -O0 -no-pie site.o main.c elsewhere.c -o app",
		"DWARF 4":                plainC + " -gdwarf-4",
		"compressed":             plainC + " -gz",
		"link-time":              plainC + " -flto",
		"discarded code":         plainC + " -ffunction-sections -Wl,--gc-sections",
		"no index":               "clang -g $O site.o main.c elsewhere.c -o app",
		"shared library":         "gcc -g $O -shared -fPIC elsewhere.c -o lib.so; gcc -g $O main.c site.o $PWD/lib.so -o app",
		"debug file":             plainC + splitDebug,
		"debug file, CRC":        plainC + " -Wl,--build-id=none" + splitDebug + "; mkdir .debug; mv app.debug .debug",
		"debug file, compressed": plainC + " -gz" + splitDebug,
		"C++":                    "g++ -g $O site.o main.cpp -o app",
		"Fortran":                "gfortran -g -O0 site.o main.F90 -o app",
		"Fortran, inlined":       "gfortran -g $O site.o main.F90 -o app",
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
		"Fortran": {"gfortran site.o main.F90 -o app", "MAIN mesh::refine outside contained"},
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
		"_ZN12_GLOBAL__N_14FileIiED2Ev.cold":      "File::~File",
		"_ZN4Mesh4nameB5cxx11Ev":                  "Mesh::name",
		"_ZZ5solveiENKUldE_clEd":                  "solve::{lambda}",
		"__mesh.parts_MOD_refine":                 "mesh::refine",
		"ocean_IP_step_":                          "step",
		"_QMmeshFrefinePsplit":                    "mesh::split",
		"_QPhalo":                                 "halo",
		"halo_swap_._omp_fn.0":                    "halo_swap",
		"__libc_start_main":                       "__libc_start_main",
		"nanosleep@@GLIBC_2.2.5":                  "nanosleep",
	} {
		if got := demangled(symbol); got != want {
			t.Errorf("%s: got %s, want %s", symbol, got, want)
		}
	}
}

func TestPythonName(t *testing.T) {
	for function, want := range map[string]string{
		"__pyx_pf_8petsc4py_5PETSc_3Vec_104norm":        "Vec.norm",
		"__pyx_pw_8petsc4py_5PETSc_4Comm_5Waits_all":    "Comm.Waits_all",
		"__pyx_pf_8petsc4py_5PETSc_3Vec___cinit__":      "Vec.__cinit__",
		"__pyx_pf_8petsc4py_5PETSc_3Vec_5array___get__": "Vec.array",
		"__pyx_pf_8petsc4py_5PETSc_4wait_all":           "PETSc.wait_all",
		"__pyx_f_8petsc4py_5PETSc_finalize":             "PETSc.finalize",
		"__pyx_tp_dealloc_8petsc4py_5PETSc_Object":      "Object.__dealloc__",
		"__pyx_pf_5other_3Vec_2norm":                    "__pyx_pf_5other_3Vec_2norm",
	} {
		if got := pythonName(function, "/lib/PETSc.cpython-311-x86_64-linux-gnu.so"); got != want {
			t.Errorf("%s: got %s, want %s", function, got, want)
		}
	}
}

func TestInlinedFrames(t *testing.T) {
	sites, _ := build(t, plainC)
	python := trace.PythonSite(sites[0].Module, "solve", 7)
	python.Offset = sites[0].Offset
	sites[3].Caller = python.ID
	sites = append(sites, python)
	Resolve(sites)
	want := []trace.SourceLine{{Function: "hidden", File: sites[3].File, Line: 9}}
	if got := sites[3]; got.Function != "inlined" || !slices.Equal(got.InlinedInto, want) || got.Caller != python.ID {
		t.Errorf("got %+v, want it inlined into %v", got, want)
	}
	if sites[0].InlinedInto != nil || !reflect.DeepEqual(sites[len(sites)-1], python) {
		t.Errorf("a plain or a Python site has changed: %+v", sites)
	}
}

// Debian's packages have compressed files under their build ID, and what those share in another.
func TestDebugPackage(t *testing.T) {
	mpitest.NeedProgram(t, "dwz")
	defer func(old string) { debugRoot = old }(debugRoot)
	for _, version := range []string{"4", "5"} {
		sites, want := build(t, "g++ -gdwarf-"+version+` $O -Wl,--build-id=0xabcdef01 site.o main.cpp -o app
			cp app twin; dwz -m common -M ../../common app twin; mkdir -p .build-id/ab
			objcopy --compress-debug-sections common
			objcopy --only-keep-debug --compress-debug-sections app .build-id/ab/cdef01.debug; strip app`)
		debugRoot = filepath.Dir(sites[0].Module)
		Resolve(sites)
		for i, got := range sites {
			if got.Function != want[i].Function || got.Line != want[i].Line || got.File != filepath.Join(debugRoot, "main.cpp") {
				t.Errorf("DWARF %s: got %+v, want %+v", version, got, want[i])
			}
		}
	}
}

func TestAHurryPostponesOnlyTheLinesOfLargeLibraries(t *testing.T) {
	bare, want := build(t, `gcc -g $O -shared -fPIC elsewhere.c -o lib.so; gcc -g $O main.c site.o $PWD/lib.so -o app
		for file in app lib.so; do
			objcopy --dump-section .debug_str=strings $file; truncate -s 9M strings
			objcopy --update-section .debug_str=strings $file; objcopy --compress-debug-sections $file
		done`)
	self, err := filepath.Abs(os.Args[0])
	mpitest.Must(t, err)
	all, postponed, err := InHurry(t.Context(), self, bare)
	if err != nil || all[0].Line != want[0].Line || len(postponed) != 1 || postponed[0].Function != "elsewhere" || postponed[0].Line != 0 {
		t.Fatalf("got %+v, postponed %+v, %v", all, postponed, err)
	}
	later, err := InChild(t.Context(), self, postponed)
	if err != nil || later[0].Line != want[len(want)-1].Line || later[0].Within != 0 {
		t.Errorf("got %+v, %v", later, err)
	}
}

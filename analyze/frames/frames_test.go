package frames_test

import (
	"testing"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// stackOf returns the frames of a thread, given in the form of tracetest.Job.Site.
func stackOf(t *testing.T, program string, rules report.CodeRules, places ...string) frames.Stack {
	told := tracetest.New(1)
	told.Rank(0).Doing(trace.Computing, places...)
	job := told.Build(t)
	job.Rank(0).Program, job.Rank(0).Script = program, "/env/lib/python3.12/site-packages/tool/__main__.py"
	job.Setup(0).Path = "/sw/stack/lib/libmpi.so.40"
	return frames.New(job, rules).OfStack(job.Rank(0).Process.Tasks[0].Stack)
}

func TestWhoseCodeAFrameIs(t *testing.T) {
	const user, runtime = "the user's", "the runtime's"
	for _, c := range []struct {
		place, want string
		rules       report.CodeRules
	}{
		{place: "step /home/u/app.c:3", want: user},
		{place: "step in /home/u/build/libmine.so", want: user},
		{place: "step in /opt/app/lib/libmine.so.1", want: user},
		{place: "step in /usr/workspace/u/libmine.so", want: user},
		{place: "step in /home/u/libmpi_helpers_of_mine.so", want: user},
		{place: "main in /usr/bin/lmp", want: user},
		{place: "VecNormChecked /home/u/src/app.c:3", want: user},
		{place: "MatMult_User /home/u/petsc/src/ksp/tutorials/ex1.c:3", want: user},
		{place: "halo /home/u/app/include/halo.h:3", want: user},
		{place: "solve /opt/work/solve.py:3", want: user},
		{place: "<module> /env/lib/python3.12/site-packages/tool/__main__.py:3", want: user},

		{place: "f in /usr/lib/x86_64-linux-gnu/libfoo.so.3", want: "libfoo"},
		{place: "f in /opt/other/lib/libfoo.so", want: "libfoo"},
		{place: "f in /home/u/miniforge3/envs/a/lib/libfoo.so", want: "libfoo"},
		{place: "f in /home/u/spack/opt/spack/linux/gcc/foo-1-abc/lib/libfoo.so", want: "libfoo"},
		{place: "f in /apps/software/Foo/1.2-foss-2023a/lib64/libfoo.so", want: "libfoo"},
		{place: "f in /nix/store/abc-foo/lib/libfoo.so", want: "libfoo"},
		{place: "f in /sw/stack/lib/libfoo.so", want: "libfoo"},
		{place: "VecNorm /home/u/petsc/src/vec/rvector.c:9 in /home/u/petsc/arch/lib/libpetsc.so.3.20", want: "PETSc"},
		{place: "H5Fclose in /usr/lib/libhdf5_openmpi.so.103", want: "HDF5"},
		{place: "VecNorm", want: "PETSc"},
		{place: "H5Fclose /tmp/hdf5-1.14.3/src/H5F.c:9", want: "HDF5"},
		{place: "close /home/u/venv/lib/python3.11/site-packages/h5py/_hl/files.py:9", want: "h5py"},
		{place: "f in /usr/lib/python3/dist-packages/mpi4py/MPI.cpython-311-x86_64-linux-gnu.so", want: "mpi4py"},
		{place: "Eigen::run /usr/include/eigen3/Eigen/src/Core/Redux.h:9", want: "eigen3"},

		{place: "wait /usr/lib/python3.11/threading.py:9", want: runtime},
		{place: "_PyEval_EvalFrameDefault in /usr/bin/python3.11", want: runtime},
		{place: "operator() /usr/include/c++/12/bits/std_function.h:9", want: runtime},
		{place: "sleep in /lib/x86_64-linux-gnu/libc.so.6", want: runtime},
		{place: "opal_progress in /home/u/ompi/lib/libopen-pal.so.40", want: "MPI"},

		{"f in /usr/lib/libfoo.so.3", user, report.CodeRules{User: "libfoo"}},
		{"f in /usr/lib/libfoobar.so.3", "libfoobar", report.CodeRules{User: "libfoo"}},
		{"f /env/site-packages/mine/a.py:1", user, report.CodeRules{User: "/x:/env/site-packages/mine/"}},
		{"sync /home/u/app/comm/wrap.c:1", "wrap", report.CodeRules{Library: "comm/*.c"}},
		{"sync /home/u/app/comm/wrap.c:1", "wrap", report.CodeRules{User: "/home/u", Library: "/home/u/app/comm"}},
		{"sync /home/u/app/comm/wrap.c:1", user, report.CodeRules{User: "/home/u/app/comm", Library: "/home/u"}},
		{"f /usr/include/c++/12/vector:9 in /usr/lib/libfoo.so", runtime, report.CodeRules{User: "libfoo.so"}},
	} {
		f := stackOf(t, "/opt/app/bin/app", c.rules, c.place)[0]
		got := map[frames.Owner]string{frames.User: user, frames.Runtime: runtime, frames.Library: f.Library, frames.MPI: "MPI"}[f.Owner]
		if got != c.want {
			t.Errorf("%s with %+v is %q, want %q", c.place, c.rules, got, c.want)
		}
	}
}

func TestThePathNamesTheEntryIntoEachLibrary(t *testing.T) {
	const (
		petsc    = " in /usr/lib/libpetsc_real.so.3.18"
		petsc4py = " in /usr/lib/python3/dist-packages/petsc4py/lib/PETSc.so"
		mpi4py   = " in /usr/lib/python3/dist-packages/mpi4py/MPI.so"
		lammps   = " in /usr/lib/liblammps.so.0"
		python   = "PyObject_Vectorcall in /usr/bin/python3"
	)
	for _, c := range []struct {
		stack                     []string
		path, library, undebugged string
	}{
		{[]string{"VecNorm_MPI" + petsc, "VecNorm" + petsc, "Vec.norm" + petsc4py, python, "log /u/solve.py:7", "<module> /u/solve.py:12"},
			"log (solve.py:7) → Vec.norm → PETSc VecNorm", "PETSc", ""},
		{[]string{"MPI.PyMPI_barrier" + mpi4py, "Comm.barrier" + mpi4py, python, "<module> /u/solve.py:14"},
			"<module> (solve.py:14) → Comm.barrier", "", ""},
		{[]string{mpi4py, python, "<module> /u/solve.py:14"}, "<module> (solve.py:14)", "", ""},
		{[]string{"~unique_ptr /usr/include/c++/12/bits/unique_ptr.h:9 < step /u/app.cc:5 < main /u/app.cc:20"}, "step (app.cc:5)", "", ""},
		{[]string{"reduce", "solver_step", "main /u/app.c:5"}, "main (app.c:5) → solver_step", "", ""},
		{[]string{"halo in /u/libmine.so", "main /u/app.c:5"}, "main (app.c:5) → halo", "", "/u/libmine.so"},
		{[]string{"Thermo::compute" + lammps, "Verlet::run" + lammps, "Input::file" + lammps, "main in /usr/bin/lmp"},
			"main+0x0 (lmp) → LAMMPS Input::file → Thermo::compute", "LAMMPS", "/usr/bin/lmp"},
	} {
		s := stackOf(t, "app", report.CodeRules{}, c.stack...)
		if path := s.Path(0).String(); path != c.path || s.Library() != c.library || s.Undebugged() != c.undebugged {
			t.Errorf("got %q of %q, lacking lines in %q; want %+v", path, s.Library(), s.Undebugged(), c)
		}
	}
}

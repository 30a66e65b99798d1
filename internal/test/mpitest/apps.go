package mpitest

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// LAMMPS returns the command that runs Debian's melt example for some steps. The example has 250.
func LAMMPS(t T, ranks, steps int) Cmd {
	t.Helper()
	dir := adaptInput(t, "/usr/share/lammps/examples/melt/in.melt", "in.melt", map[string]string{
		`^run\s+\d+`: "run " + strconv.Itoa(steps),
	})
	return OpenMPI4.Mpirun(t, ranks, NeedProgram(t, "lmp"), "-in", "in.melt", "-log", "none").In(dir).With(oneThread...)
}

// HPCC returns the command that runs Debian's HPC Challenge on a matrix of order n. It writes its
// results to hpccoutf.txt in its Dir.
func HPCC(t T, ranks, n int) Cmd {
	t.Helper()
	dir := adaptInput(t, "/usr/share/doc/hpcc/examples/_hpccinf.txt", "hpccinf.txt", map[string]string{
		`^\d+\s+Ns`: strconv.Itoa(n) + " Ns",
		`^\d+\s+Ps`: "1 Ps",
		`^\d+\s+Qs`: strconv.Itoa(ranks) + " Qs",
	})
	return OpenMPI4.Mpirun(t, ranks, NeedProgram(t, "hpcc")).In(dir).With(oneThread...)
}

// GROMACS returns the command that runs a box of 1,700 water molecules for some steps, of about 4 ms on 2 ranks.
func GROMACS(t T, ranks, steps int) Cmd {
	t.Helper()
	gmx, dir := NeedProgram(t, "gmx"), Dir(t)
	for name, text := range map[string]string{
		"topol.top":  "#include \"oplsaa.ff/forcefield.itp\"\n#include \"oplsaa.ff/spce.itp\"\n[ system ]\nwater\n[ molecules ]\n",
		"grompp.mdp": "dt = 0.002\ncoulombtype = PME\ntcoupl = v-rescale\ntc-grps = System\ntau-t = 0.1\nref-t = 300\nld-seed = 1\n",
	} {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	Command(gmx, "solvate", "-cs", "spc216.gro", "-box", "3.724", "-o", "conf.gro", "-p", "topol.top").In(dir).With(oneThread...).OK(t)
	Command(gmx, "grompp").In(dir).With(oneThread...).OK(t)
	mdrun := []string{NeedProgram(t, "gmx_mpi"), "-nobackup", "mdrun", "-ntomp", "1", "-notunepme", "-nsteps", strconv.Itoa(steps)}
	return OpenMPI4.Mpirun(t, ranks, mdrun...).In(dir).With(oneThread...)
}

var oneThread = []string{"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"}

// adaptInput copies a package's example input into a new folder, and replaces each pattern.
func adaptInput(t T, example, name string, edits map[string]string) (dir string) {
	t.Helper()
	text, err := os.ReadFile(example)
	Need(t, err == nil, "%v (see scripts/setup.sh)", err)
	for pattern, replacement := range edits {
		line := regexp.MustCompile("(?m)" + pattern)
		if !line.Match(text) {
			t.Fatalf("%s has no line like %s", example, pattern)
		}
		text = line.ReplaceAllLiteral(text, []byte(replacement))
	}
	dir = Dir(t)
	Must(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	return dir
}

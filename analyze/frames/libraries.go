package frames

import (
	"regexp"
	"strings"

	"mpitrace/analyze/report"
)

const (
	python  = "Python"
	mpi4py  = "mpi4py"
	boostMP = "Boost.MPI"
)

// knownLibrary is one that is a library wherever it lies, since people often build it at home.
type knownLibrary struct {
	name string
	// stem starts the name of its shared object after "lib", and that of a folder of its source.
	stem *regexp.Regexp
	// function tells its code where it is linked into the program.
	function *regexp.Regexp
}

func known(name, stem, function string) knownLibrary {
	return knownLibrary{name, regexp.MustCompile(`(?i)^(` + stem + `)([-_.\d]|$)`), regexp.MustCompile(`^(` + function + `)`)}
}

var knownLibraries = []knownLibrary{
	known("PETSc", `(cray)?petsc`, `(Petsc|Vec|Mat|KSP|PC|SNES|TS|DM|IS|Tao)[A-Z]|MPIU_|(petsc|vec|mat|ksp|snes)[a-z]+_$`),
	known("SLEPc", `slepc`, `(Slepc|EPS|SVD|PEP|NEP|BV)[A-Z]`),
	known("HDF5", `hdf5`, `H5[A-Z_a-z:]|h5[a-z]+_\w+_c$|__h5[a-z]+_MOD_`),
	known("NetCDF", `netcdff?`, `(nc|NC|nc4|NC4|nf|nf90)_|__netcdf_MOD_`),
	known("PnetCDF", `pnetcdf`, `(ncmpi|ncmpio|nfmpi)_`),
	known("ADIOS2", `adios2`, `adios2(::|_)`),
	known("hypre", `hypre`, `(HYPRE|hypre)_`),
	known("MUMPS", `[sdcz]?mumps`, `_*[sdcz]?mumps_`),
	known("SuperLU", `superlu`, `superlu_|p[sdcz]gs(svx|trf|trs)`),
	known("ScaLAPACK", `scalapack|blacs`, `BI_|C?blacs_|PB_C`),
	known("FFTW", `fftw3?[fl]?`, `fftw[fl]?_`),
	known("ParMETIS", `parmetis`, `ParMETIS_|libparmetis__`),
	known("Trilinos", `trilinos|teuchos[a-z]*|[te]petra[a-z]*`, `(Teuchos|Tpetra|Belos|MueLu)::|Epetra_`),
	known("Kokkos", `kokkos[a-z]*`, `Kokkos::`),
	known("deal.II", `deal[._]?ii`, `dealii::`),
	known("OpenFOAM", `openfoam|pstream`, `Foam::U?[IO]?Pstream`),
	known("LAMMPS", `lammps`, `$.`), // its function names are those of a user's own build, too
	known(boostMP, `boost_mpi`, `boost::mpi::`),
}

// isBinding reports whether a frame only passes the user's call on to MPI.
func isBinding(f *Frame) bool { return f.Library == mpi4py && !f.Python || f.Library == boostMP }

func entryOf(f *Frame) report.Entry {
	switch {
	case strings.HasPrefix(strings.ToLower(f.Function), "__pyx_"): // Cython's own plumbing
		return report.Entry{Library: f.Library}
	case !f.Python && method.MatchString(f.Function) && pythonPackage.MatchString(f.Module):
		return report.Entry{Function: f.Function} // as the user wrote it
	}
	return report.Entry{Library: f.Library, Function: f.Function}
}

// method matches the names of Cython's functions, such as Vec.norm.
var method = regexp.MustCompile(`^\w+\.[A-Za-z_]\w*$`)

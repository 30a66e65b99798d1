package export_test

import (
	"os"
	"testing"

	"mpitrace/internal/test/mpitest"
)

func TestEveryExportHasThePythonLine(t *testing.T) {
	const send = "ring.py:13"
	lib := mpitest.OpenMPI4
	run := lib.Mpirun(t, 2, "/usr/bin/python3", mpitest.Path("testdata/programs/ring.py")).Traced(t).OK(t)

	t.Run("dump", func(t *testing.T) { mpitest.Mpitrace(t, "dump", run.Trace()).OK(t).WantOutput(t, send) })
	t.Run("pprof", func(t *testing.T) { checkProfile(t, run.Trace(), run.Analyze(t), send) })
	t.Run("perfetto", func(t *testing.T) {
		text, err := os.ReadFile(exportFile(t, "perfetto", run.Trace()))
		mpitest.Must(t, err)
		wantIn(t, string(text), send)
	})
	t.Run("browser", func(t *testing.T) {
		p := openPage(t, exportFile(t, "html", run.Trace()))
		wantIn(t, evaluate[string](p, `document.body.innerText`), "ring.py:7")
	})
	t.Run("jaeger", func(t *testing.T) {
		j := startJaeger(t)
		sends := j.fetch(t, export(t, "otlp", run.Trace(), "--endpoint", j.http).OK(t)).where(func(s *span) bool {
			return s.OperationName == "MPI_Send" && s.tag("code.file.path") == mpitest.Path("testdata/programs/ring.py") && s.tag("code.line.number") == "13"
		})
		if len(sends) != 6 {
			t.Errorf("%d of the 6 sends are at %s", len(sends), send)
		}
	})
}

package export_test

import (
	"path/filepath"
	"testing"

	"mpitrace/analyze/fleet"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/madefleet"
	"mpitrace/internal/test/mpitest"
)

func TestFleetPage(t *testing.T) {
	const name = `</title></script><img/src=x/onerror=alert(1)>"'&`
	dir, path, site := mpitest.Dir(t), filepath.Join(mpitest.Dir(t), "fleet.html"), madefleet.New(1, 300, 16)
	site.Spoil(1, func(j *fleet.Job) {
		madefleet.Hang(j, report.NetworkStall, "n006")
		j.Command, j.BatchJob, j.Verdict = name, name, name
	}, "n006")
	site.Jobs[0].User = name
	mpitest.Must(t, site.Write(dir))
	mpitest.Mpitrace(t, "fleet", "--html", path, dir).Run(t).WantStatus(t, 1)
	p := openPage(t, path)
	wantIn(t, p.text("#verdict"), "SUSPECT-HOST", "n006")
	for _, section := range []string{"#first", "#by-program", "#by-user"} {
		wantIn(t, p.text(section), name)
	}
	if n := evaluate[int](p, `document.querySelectorAll(".plot svg:has(rect)").length`); n != 2 {
		t.Errorf("%d plots, want 2", n)
	}
	if n := evaluate[int](p, `document.querySelectorAll("img, script").length`); n != 1 {
		t.Errorf("%d images and scripts, want our one script", n)
	}
}

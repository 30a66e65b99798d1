package slow

import (
	"maps"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
)

func init() {
	detect.Register(detect.Detector{
		Name: "io-wait", Doc: "ranks wait for file I/O, their own or another's",
		Class: report.SlowProgram, Certainty: report.Inferred, NeedsHistory: true, Run: ioWaits,
	})
}

// ioWaits looks first for files that are used wastefully, and then at the sheer time in all.
func ioWaits(m *model.Model) []report.Finding {
	files := m.Files()
	if len(files) == 0 || m.Stalled {
		return nil
	}
	wasteful := slices.DeleteFunc(slices.Clone(files), func(f *model.File) bool { return patternOf(f) == inBulk })
	for _, try := range []struct {
		files []*model.File
		noise threshold.Noise
	}{{wasteful, threshold.WastefulIO}, {files, threshold.BulkIO}} {
		if loss := ioLossOf(m, try.files); threshold.WorthWarning(loss.saved, loss.run, try.noise) {
			return []report.Finding{loss.finding(m, try.files)}
		}
	}
	return nil
}

// ioLoss is what some files cost a job, in seconds.
type ioLoss struct {
	spent, waiting map[int32]float64
	run, saved     float64
}

// avoidableShare is the part of a file's time that its data would not take in large calls.
func avoidableShare(f *model.File) float64 {
	if patternOf(f) == inBulk {
		return 1
	}
	return max(1-float64(f.ReadBytes+f.WrittenBytes)/threshold.GoodFileRate/f.Seconds, 0)
}

// ioLossOf counts only I/O that holds the job up: not that of a rank which has the time to spare.
func ioLossOf(m *model.Model, files []*model.File) ioLoss {
	loss, avoidable := ioLoss{spent: map[int32]float64{}, waiting: map[int32]float64{}}, map[int32]float64{}
	for _, f := range files {
		share := avoidableShare(f)
		for rank, seconds := range f.ByRank {
			loss.spent[rank], avoidable[rank] = loss.spent[rank]+seconds, avoidable[rank]+share*seconds
		}
	}
	var busiest, busiestAfter, critical float64
	for _, r := range m.History.Ranks {
		if r.Covered == 0 {
			continue
		}
		run := model.InSeconds(r.Covered)
		if m.HistoryCut { // what is left of it stands for the rest
			run = totalsOf(m.Job.Rank(r.Rank)).run
		}
		scaled := func(nanos int64) float64 { return run * float64(nanos) / float64(r.Covered) }
		loss.run, loss.waiting[r.Rank] = max(loss.run, run), scaled(r.Waiting+r.Spun)
		busy := run - loss.waiting[r.Rank]
		after := max(busy-avoidable[r.Rank], 0)
		busiest, busiestAfter = max(busiest, busy), max(busiestAfter, after)
		// Where ranks take turns, each one's I/O is on the critical path.
		critical += min(max(scaled(r.Critical)-after, 0), avoidable[r.Rank])
	}
	loss.saved = min(max(busiest-busiestAfter, critical), loss.run-busiestAfter)
	return loss
}

func (loss ioLoss) finding(m *model.Model, files []*model.File) report.Finding {
	f := report.Finding{Kind: report.IOWait, Severity: report.Warning, SecondsSaved: loss.saved}
	most := slices.Max(slices.Collect(maps.Values(loss.spent)))
	for _, rank := range slices.Sorted(maps.Keys(loss.waiting)) {
		if loss.spent[rank] >= threshold.IOCulpritShare*most {
			f.Culprits = append(f.Culprits, rank)
		} else if loss.waiting[rank] >= threshold.HeldUpShare*loss.saved {
			f.Waiting = append(f.Waiting, rank)
		}
	}
	f.Hosts, f.Explains, f.BesideError = m.HostsOf(f.Culprits), f.Culprits, report.Dropped
	file, place := files[0], files[0].Place()
	if detect.SetUserSite(&f, place.Frames); place.Func != 0 {
		f.Call = place.Func.String()
	}
	if lead := place.Frames.Lead(); place.Func != 0 && lead != nil {
		f.Site = place.Frames[0].String()
	} else if lead != nil {
		f.Site = lead.String()
	}
	each := meanOf(f.Culprits, func(rank int32) float64 { return loss.spent[rank] })
	f.Summary = report.Say("%s %s of the run in file I/O: %s%s.", report.Subject(f.Culprits, "spends", "spend"),
		report.Share{Part: min(each, loss.run), Whole: loss.run}, describeUse(file), atLine(place))
	f.Evidence = fileEvidence(m, file)
	if len(f.Waiting) > 0 {
		f.Evidence = append(f.Evidence, report.Say("%s in MPI for %s of the run", report.Subject(f.Waiting, "waited", "waited"),
			report.Share{Part: meanOf(f.Waiting, func(rank int32) float64 { return loss.waiting[rank] }), Whole: loss.run}))
	}
	for _, other := range files[1:min(len(files), detect.MostLines)] {
		if other.Seconds >= threshold.IOCulpritShare*file.Seconds {
			f.Evidence = append(f.Evidence, report.Say("also %s in %s%s", report.Seconds(other.Seconds), describeUse(other), atLine(other.Place())))
		}
	}
	f.Advice = adviseOnFile(file, len(f.Waiting) > 0, loss.saved)
	return f
}

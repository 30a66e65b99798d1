package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/record/parts"
	"mpitrace/trace"
)

const (
	// samplePause is how finely the output of a script is told apart by job.
	samplePause = 20 * time.Millisecond
	// margin is how long before its first MPI call and after its last rank's end output counts as a
	// job's, where other jobs come before or after it.
	margin = 250 * time.Millisecond
	// leastShare is the least of trace.MaxOutput that is worth giving to a job.
	leastShare = 4 << 10
)

// jobOutput reads the end of a launch's output from the files that it went to.
type jobOutput struct {
	own      ownLines
	scripted bool // the command may start one job after another
	mutex    sync.Mutex
	files    []*outputFile
}

// A period is a stretch of wall-clock time.
type period struct{ from, to time.Time }

// findOutput marks where the output of this launch begins, in the files of the first of some
// processes that has any. They stay open for the life of this process.
func (s *session) findOutput(pids ...int) {
	if s.recording.DropOutput {
		s.run.NoOutput = trace.OutputOff
		return
	}
	for _, pid := range pids {
		if s.tails.files = openOutputFiles(pid); s.tails.files != nil {
			break
		}
	}
	if s.tails.files == nil {
		s.run.NoOutput = trace.OutputNotAFile
		return
	}
	if s.tails.scripted = s.argv != nil && !isLauncherName(s.argv[0]); s.tails.scripted {
		go func() {
			for range time.Tick(samplePause) {
				s.tails.sample()
			}
		}()
	}
}

// findRankOutput is findOutput for a rank, whose output mostly goes through its launcher.
func (s *session) findRankOutput(rank0 int) {
	pids, table := []int{rank0}, readProcessTable()
	for p, found := table.find(rank0); found; p, found = table.find(table[p].PPID) {
		if isLauncherName(table[p].Comm) {
			pids = append(pids, p.pid)
			break
		}
	}
	s.findOutput(pids...)
}

// speakThrough sends mpitrace's messages to stderr, and keeps them out of the job's output.
func (s *session) speakThrough(stderr *os.File) {
	s.messages = stderr
	// A terminal must stay known as one, for its colours and width.
	if info, err := stderr.Stat(); err == nil && info.Mode()&os.ModeCharDevice == 0 && s.tails.files != nil {
		s.tails.own.to, s.messages = stderr, &s.tails.own
	}
}

func (o *jobOutput) sample() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, f := range o.files {
		f.sample(time.Now())
	}
}

func (o *jobOutput) text(p period, most int) []byte {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	var files [][]string
	for _, f := range o.files {
		files = append(files, jobLines(f.tail(p), &o.own))
	}
	return lastLines(files, most)
}

// keepOutput saves the last lines of the jobs that failed or hung, and adds them to their open
// trace, which is nil if nothing was recorded.
func (s *session) keepOutput(t *trace.Trace) {
	defer s.recoverPanic()
	if s.tails.files == nil || t == nil {
		return
	}
	s.tails.sample()
	launch, troubled := period{to: time.Now()}, s.troubledJobs(t)
	earlier := s.run.Outputs // of a stall that may have ended since
	s.run.Outputs = nil
	for _, job := range troubled {
		if text := s.tails.text(s.tails.periodOf(job, t.Jobs, launch), trace.MaxOutput/len(troubled)); len(text) > 0 {
			s.run.Outputs = append(s.run.Outputs, trace.Output{Job: job.ID, Text: text})
		}
	}
	if t.Run != nil {
		t.Run.Outputs = s.run.Outputs
	}
	if s.run.Outputs != nil || earlier != nil {
		_ = parts.WriteRun(s.recording.Parts, &s.run) // sealing reports a disk that takes nothing
	}
}

// keepOutputSoFar is keepOutput for a hung job, whose killer may not spare this process.
func (s *session) keepOutputSoFar() {
	if s.tails.files == nil {
		return
	}
	if t, err := trace.OpenState(s.recording.Parts); err == nil {
		defer t.Close()
		s.keepOutput(t)
	}
}

// troubledJobs returns the first few jobs that failed or hung, led by the one that fared worst.
func (s *session) troubledJobs(t *trace.Trace) (jobs []*trace.Job) {
	if len(t.Jobs) == 1 && s.run.Status != 0 && !s.tails.scripted {
		return t.Jobs
	}
	r, err := analyze.Trace(t, "", analyze.Options{StateOnly: true, Code: s.recording.Code})
	if err != nil {
		return nil
	}
	for i, job := range r.Jobs {
		switch {
		case job.Outcome != report.Failed && job.Outcome != report.Hung:
		case job.Job == r.Job:
			jobs = slices.Insert(jobs, 0, t.Jobs[i])
		default:
			jobs = append(jobs, t.Jobs[i])
		}
	}
	return jobs[:min(len(jobs), trace.MaxOutput/leastShare)]
}

// periodOf returns the last stretch of a launch in which a job was the only one. Jobs that one
// launcher runs together, or that spawn each other, count as one.
func (o *jobOutput) periodOf(job *trace.Job, all []*trace.Job, launch period) period {
	own, tied := lifeOf(job), analyze.Tied(job, all)
	var others []period
	for _, other := range all {
		life := lifeOf(other)
		together := !o.scripted && life.from.Before(own.to.Add(margin)) && own.from.Before(life.to.Add(margin))
		if other != job && !together && !slices.Contains(tied, other) {
			others = append(others, life)
		}
	}
	return own.apartFrom(others, launch)
}

// apartFrom widens a job's life to the whole launch, but not towards another job: what is written
// between two jobs belongs to the nearer one, and what is written while both run to neither.
func (p period) apartFrom(others []period, launch period) period {
	// reach is how far the job's output extends across a gap, which is negative for an overlap.
	reach := func(gap time.Duration) time.Duration {
		if gap < 0 {
			return gap - margin
		}
		return min(gap/2, margin)
	}
	for _, other := range others {
		if !other.to.After(p.to) {
			if from := p.from.Add(-reach(p.from.Sub(other.to))); from.After(launch.from) {
				launch.from = from
			}
		} else if to := p.to.Add(reach(other.from.Sub(p.to))); to.Before(launch.to) {
			launch.to = to
		}
	}
	return launch
}

// lifeOf runs from a job's first MPI call to the end of its last rank.
func lifeOf(job *trace.Job) period {
	var times []time.Time
	for _, host := range job.Hosts {
		clock := host.WallClock()
		if !job.HasRanks() {
			times = append(times, clock.Time(host.At))
		}
		for _, r := range host.Ranks {
			end := host.At
			if r.End != nil {
				end = r.End.At
			}
			times = append(times, clock.Time(r.Start), clock.Time(end))
		}
	}
	if times == nil {
		return period{}
	}
	return period{slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare)}
}

// isLauncherName takes a path too, and a name such as mpirun.openmpi.
func isLauncherName(program string) bool {
	name, _, _ := strings.Cut(filepath.Base(program), ".")
	return slices.Contains(trace.Launchers, name)
}

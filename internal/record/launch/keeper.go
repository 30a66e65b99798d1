package launch

import (
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/shim/config"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

const (
	// The pause between refreshes doubles from the first to the longest. A shorter job pays for none.
	firstRefresh, longestRefresh = time.Second, 3 * time.Minute
	// summaryLife allows for a refresh that is late, and for the clock of the reader's host.
	summaryLife = 2*longestRefresh + time.Minute
	// mostAnalysed is the number of ranks whose state one refresh may analyse.
	mostAnalysed = 1024
)

// A keeper refreshes the summaries of a recording's jobs while they run, so that a job that is
// killed outright has one. Nothing waits for its reading or its analysis.
type keeper struct {
	recording config.Recording
	publish   func([]trace.Summary)

	mutex   sync.Mutex
	jobs    []trace.Summary // never changed in place
	notes   int
	stopped bool
}

// keepSummaries runs a keeper until the function that it returns is called.
func (s *session) keepSummaries() (stop func()) {
	k := &keeper{recording: s.recording, publish: s.publish}
	s.keeper = k
	stopping, terminated := make(chan struct{}), make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	go func() {
		defer s.recoverPanic()
		defer signal.Stop(terminated)
		for pause := firstRefresh; ; {
			select {
			case <-stopping:
				return
			case <-terminated: // SIGKILL follows, and the ranks may end before it
				pause = firstRefresh / 4
			case <-time.After(pause):
			}
			if k.refresh(time.Now()) {
				pause = min(2*pause, longestRefresh)
			} else {
				pause = min(pause+firstRefresh/4, 10*firstRefresh) // the first job has yet to start
			}
		}
	}()
	return func() {
		close(stopping)
		k.mutex.Lock()
		defer k.mutex.Unlock()
		k.stopped = true
	}
}

// note stores what the watcher has found of a job.
func (k *keeper) note(r *report.Report) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.notes++
	k.store([]trace.Summary{r.Summary()}, time.Now())
}

// store puts fresh summaries in the place of their jobs' earlier ones. The mutex is held.
func (k *keeper) store(fresh []trace.Summary, now time.Time) {
	if k.stopped {
		return
	}
	k.jobs = slices.Clone(k.jobs)
	places := map[string]int{}
	for i := range k.jobs {
		places[k.jobs[i].Job] = i
	}
	for _, s := range stamped(fresh, now) {
		if i, known := places[s.Job]; known {
			k.jobs[i] = s
		} else {
			k.jobs = append(k.jobs, s)
		}
	}
	k.publish(k.jobs)
}

// refresh reports whether the recording has any job.
func (k *keeper) refresh(now time.Time) bool {
	k.mutex.Lock()
	earlier, notes := k.jobs, k.notes
	k.mutex.Unlock()

	heartbeats, _ := trace.Pulses(k.recording.Parts) // hosts that can't be read are left out
	fresh, whole := k.sumUp(heartbeats, earlier, now)

	k.mutex.Lock()
	defer k.mutex.Unlock()
	if len(fresh) > 0 && k.notes == notes { // else the watcher has later news
		if whole {
			k.jobs = nil // a launch that seemed to have failed may be gone
		}
		k.store(fresh, now)
	}
	return len(k.jobs) > 0
}

// sumUp analyses a small recording whole. Of a larger one it takes the jobs one by one, passes over
// those that had ended, and follows by their pulses alone those that would cost too much.
func (k *keeper) sumUp(heartbeats []trace.Heartbeat, earlier []trace.Summary, now time.Time) (fresh []trace.Summary, whole bool) {
	pulses, ranks := map[string][]trace.Pulse{}, 0
	for _, b := range heartbeats {
		pulses[b.Job] = append(pulses[b.Job], b.Pulse)
	}
	for _, hosts := range pulses {
		ranks += sizeOf(hosts)
	}
	if ranks <= mostAnalysed {
		return k.analyze(k.recording.Parts), true
	}
	known := map[string]*trace.Summary{}
	for i := range earlier {
		known[earlier[i].Job] = &earlier[i]
	}
	left := mostAnalysed
	for _, job := range slices.Sorted(maps.Keys(pulses)) {
		hosts, last := pulses[job], known[job]
		switch {
		case last != nil && !last.Live && !last.Partial:
		case sizeOf(hosts) <= left:
			left -= sizeOf(hosts)
			fresh = append(fresh, k.analyze(k.pathsOf(hosts)...)...)
		case last != nil:
			fresh = append(fresh, k.carriedOn(*last, hosts, now))
		default:
			fresh = append(fresh, k.outline(hosts, now)...)
		}
	}
	return fresh, false
}

func sizeOf(hosts []trace.Pulse) int {
	size, attached := 0, 0
	for _, p := range hosts {
		size, attached = max(size, p.JobSize), attached+p.Ranks
	}
	return max(size, attached)
}

func (k *keeper) pathsOf(hosts []trace.Pulse) []string {
	paths := []string{filepath.Join(k.recording.Parts, layout.RunFile)}
	for _, p := range hosts {
		paths = append(paths, filepath.Join(k.recording.Parts, layout.FolderName(p.Job, p.Host, uint64(p.Part))))
	}
	return paths
}

// analyze returns nothing where the state can't be read, which sealing reports.
func (k *keeper) analyze(paths ...string) []trace.Summary {
	t, err := trace.OpenState(paths...)
	if err != nil {
		return nil
	}
	defer t.Close()
	all, _ := analyze.Summaries(t, analyze.Options{StateOnly: true, Code: k.recording.Code})
	return all
}

// outline says who runs what, from the state of one host.
func (k *keeper) outline(hosts []trace.Pulse, now time.Time) []trace.Summary {
	t, err := trace.OpenState(k.pathsOf(hosts[:1])...)
	if err != nil {
		return nil
	}
	defer t.Close()
	if len(t.Jobs) == 0 {
		return nil
	}
	s := analyze.Outline(t.Jobs[0]).Summary()
	s.Written = now.UnixNano()
	return []trace.Summary{k.carriedOn(s, hosts, now)}
}

// carriedOn brings a summary up to date by the pulses. A verdict holds while nothing has moved.
func (k *keeper) carriedOn(s trace.Summary, hosts []trace.Pulse, now time.Time) trace.Summary {
	if !s.Live {
		return s
	}
	var names []string
	ended, moved := true, false
	for _, p := range hosts {
		names, ended = append(names, p.Host), ended && p.Final
		moved = moved || !p.Final && p.Quiet < k.recording.StallAfter
	}
	slices.Sort(names)
	names = slices.Compact(names)
	s.Hosts, s.HostNames = len(names), trace.MakeHostList(names)
	s.Ranks, s.Cores = max(s.Ranks, sizeOf(hosts)), max(s.Cores, sizeOf(hosts))
	if moved {
		s.Outcome, s.Stalled, s.Lost = string(report.Running), false, trace.CoreSeconds{}
		s.Kind, s.Death, s.Severity, s.Verdict, s.Findings = "", "", "", "", nil
	}
	if ended {
		return s.Abandoned() // sealing tells how it ended
	}
	passed := max(now.Sub(time.Unix(0, s.Written)).Seconds(), 0)
	if s.Seconds += passed; s.Stalled {
		s.Lost.Hang += float64(s.Cores) * passed
	}
	return s
}

// replace publishes the summaries of all jobs, also once the refreshing has stopped.
func (k *keeper) replace(all []trace.Summary) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if len(all) > 0 {
		k.jobs, k.notes = all, k.notes+1
		k.publish(all)
	}
}

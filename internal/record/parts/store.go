package parts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// UsualInterval between pulses leaves time to write within the second that a kill may lose.
const UsualInterval = 750 * time.Millisecond

// Options says whose part a Store holds.
type Options struct {
	Job, Host string
	// MaxSize bounds the bytes of history. Zero means no bound.
	MaxSize int64
	// MaxTotalSize does so for all hosts of the job together.
	MaxTotalSize int64
	// KeepFree is the bytes of disk and quota that are left to the job.
	KeepFree int64
	// MakeFolders makes the folders above the parts folder, once.
	MakeFolders bool
	// Part is chosen at random if it is zero.
	Part trace.PartID
	// NoSync leaves out syncing and the space held back, for traces that are made up.
	NoSync bool
}

// Store writes the part of one agent. No fault of the disk stops it: it counts what is lost, says
// so in each snapshot, and tries again. It is safe for concurrent use.
type Store struct {
	options Options
	folder  *folder

	historyLock sync.Mutex
	history     history
	lostCalls   uint64
	lostLogs    int
	sampleLogs  uint32
	networkLogs uint32
	cause       error // of the latest loss
	deleted     bool  // files of the part were, by someone else
	ceiling     int64 // of the history, once a quota was hit

	stateLock    sync.Mutex
	state, pulse replaceable
	share        float64 // this host's, of the job's ranks
	nextLook     time.Time
	ended        bool // the job has, so a script may be doing anything with its folder
}

// Create returns the store of a new part in a parts folder, which it makes if need be.
func Create(dir string, options Options) *Store {
	options.Part = cmp.Or(options.Part, trace.PartID(rand.Uint64()))
	if options.MakeFolders {
		_ = os.MkdirAll(dir, folderMode) // each write reports its own failure
	}
	f := &folder{path: filepath.Join(dir, layout.FolderName(options.Job, options.Host, uint64(options.Part)))}
	_, _ = f.open() // tells the recorder to wait, if the job dies before the first pulse; each write tries again
	s := &Store{
		options: options, folder: f, share: 1, ceiling: unlimited,
		history: history{folder: f, room: unlimited, durable: !options.NoSync},
		state:   replaceable{folder: f, name: layout.StateFile, durable: !options.NoSync, minSpare: 256 << 10, limit: unlimited},
		pulse:   replaceable{folder: f, name: layout.PulseFile, durable: !options.NoSync, minSpare: 1 << 10, limit: unlimited},
	}
	s.budget()
	return s
}

// Part returns the ID of the part.
func (s *Store) Part() trace.PartID { return s.options.Part }

// Recorder returns a Recorder whose history goes to the store.
func (s *Store) Recorder(rank int32) *trace.Recorder { return trace.NewRecorder(s.Part(), rank, s) }

// Stretch implements trace.Sink.
func (s *Store) Stretch() int {
	s.historyLock.Lock()
	defer s.historyLock.Unlock()
	return s.history.stretch
}

// Append implements trace.Sink.
func (s *Store) Append(chunk []byte, calls uint64) {
	s.historyLock.Lock()
	defer s.historyLock.Unlock()
	if err := s.history.append(chunk); err != nil {
		s.lostCalls += calls
		s.noteFailure(err)
	}
}

// WriteNetwork adds a log to the history. A nil log adds nothing.
func (s *Store) WriteNetwork(log *trace.NetworkLog) {
	if log != nil {
		s.writeLog(log, &s.networkLogs)
	}
}

// WriteSamples adds a log to the history. A nil log adds nothing.
func (s *Store) WriteSamples(log *trace.SampleLog) {
	if log != nil {
		s.writeLog(log, &s.sampleLogs)
	}
}

func (s *Store) writeLog(log trace.Record, serial *uint32) {
	s.historyLock.Lock()
	defer s.historyLock.Unlock()
	chunk, err := trace.AppendRecord(nil, log, s.Part(), *serial)
	*serial++
	if err == nil {
		err = s.history.append(chunk)
	}
	if err != nil {
		s.lostLogs++
		s.noteFailure(err)
	}
}

// MarkStall keeps the history around the present moment, when older history is dropped.
// Call it once for each stall.
func (s *Store) MarkStall() {
	s.historyLock.Lock()
	defer s.historyLock.Unlock()
	s.history.markStall()
}

// WriteState makes the history so far visible to other hosts, and replaces the snapshot. It fills
// in Part, Job and Name and adds its own Problems, on a copy. After an error the previous snapshot
// stands, so write another at the next pulse.
func (s *Store) WriteState(host *trace.Host) error {
	h := *host
	h.Part, h.Job, h.Name = s.Part(), s.options.Job, s.options.Host
	s.tend(len(h.Ranks), h.JobSize, h.Final)
	h.Problems = slices.Concat(h.Problems, s.syncHistory())
	data, err := trace.AppendRecord([]byte(trace.Preamble), &h, 0, 0)
	if err != nil {
		return err
	}
	s.stateLock.Lock()
	defer s.stateLock.Unlock()
	return s.replace(&s.state, data)
}

// WritePulse replaces the pulse. It fills in Part, Job, Host, AgentPID and Boot, on a copy.
func (s *Store) WritePulse(pulse *trace.Pulse) error {
	p := *pulse
	p.Part, p.Job, p.Host = s.Part(), s.options.Job, s.options.Host
	s.tend(p.Ranks, p.JobSize, p.Final)
	p.SetWriter()
	data, err := trace.AppendRecord([]byte(trace.Preamble), &p, 0, 0)
	if err != nil {
		return err
	}
	s.stateLock.Lock()
	defer s.stateLock.Unlock()
	return s.replace(&s.pulse, data)
}

// tend follows what has become of the folder and the disk.
func (s *Store) tend(ranks, jobSize int, final bool) {
	s.stateLock.Lock()
	defer s.stateLock.Unlock()
	s.historyLock.Lock()
	defer s.historyLock.Unlock()
	if !s.ended {
		s.regainFolder()
	}
	s.ended = final
	if ranks > 0 && ranks <= jobSize {
		if share := float64(ranks) / float64(jobSize); share != s.share {
			s.share, s.nextLook = share, time.Time{}
		}
	}
	s.budget()
}

// regainFolder goes on under the folder's name if it was moved or deleted, as soon as that can be.
func (s *Store) regainFolder() {
	h, f := &s.history, s.folder
	lost := func(seg segment) bool { return f.lacks(seg.name()) }
	// Closed segments may have been trimmed, which is no loss to tell of.
	if h.file != nil && lost(h.segments[len(h.segments)-1]) {
		s.deleted = true
		h.forget(lost)
	}
	if !f.displaced() {
		return
	}
	s.deleted = s.deleted || s.state.size > 0 && f.lacks(layout.StateFile)
	if f.make() != nil {
		return
	}
	h.forget(func(segment) bool { return true })
	s.state.release()
	s.pulse.release()
	s.state.size = 0
	f.close()
}

// replace writes state, at the cost of history if the disk has no other room.
func (s *Store) replace(file *replaceable, data []byte) error {
	for {
		err := file.replace(data)
		if !isFull(err) || errors.Is(err, errReserved) || !s.makeRoom(err) {
			return err
		}
	}
}

func (s *Store) makeRoom(cause error) bool {
	s.historyLock.Lock()
	defer s.historyLock.Unlock()
	before := s.history.size
	s.noteFailure(cause)
	return s.history.size < before || s.history.dropForSpace()
}

// syncHistory returns the problems of the history.
func (s *Store) syncHistory() []string {
	s.historyLock.Lock()
	file := s.history.takeUnsynced()
	s.historyLock.Unlock()
	// The lock is not held, so that a slow disk does not hold up the recorders. If the segment
	// ends meanwhile, closing it has sent its data.
	var err error
	if file != nil {
		err = file.Sync()
	}
	s.historyLock.Lock()
	defer s.historyLock.Unlock()
	if err != nil && !errors.Is(err, fs.ErrClosed) {
		s.noteFailure(err)
	}
	return s.problems()
}

func (s *Store) problems() (problems []string) {
	if s.deleted {
		problems = append(problems, "the parts were deleted during the run, so earlier calls are in the totals only")
	}
	if s.cause == nil {
		return problems
	}
	cause := s.cause
	if failed, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = failed.Err
	}
	loss := "part of it is lost"
	switch {
	case errors.Is(cause, errReserved) || s.ceiling != unlimited:
		loss = "calls are in the totals only" // among them those that were given back, which have no count
	case s.lostCalls > 0:
		loss = humanize.Comma(int64(s.lostCalls)) + " calls are in the totals only"
	case s.lostLogs > 0:
		loss = humanize.Comma(int64(s.lostLogs)) + " logs of samples or of the network are lost"
	}
	return append(problems, fmt.Sprintf("history could not be written (%v): %s", cause, loss))
}

// Close ends the part, after the last WriteState and WritePulse.
func (s *Store) Close() error {
	s.stateLock.Lock()
	defer s.stateLock.Unlock()
	s.historyLock.Lock()
	defer s.historyLock.Unlock()
	s.state.release()
	s.pulse.release()
	defer s.folder.close()
	return s.history.endSegment()
}

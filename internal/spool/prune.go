package spool

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// prunedStamp is the file in a user's folder whose time says when one of their jobs last pruned.
	prunedStamp  = ".pruned"
	pruneEvery   = 5 * time.Minute
	mostProblems = 20
)

// Usage is what one user holds after pruning, and what they lost to it.
type Usage struct {
	Owner         int
	Jobs, Running int
	Size, Freed   int64
	// Expired and Evicted count jobs that were removed for their age and for the size.
	// Stripped counts those that have just been cut down to their summary.
	Expired, Evicted, Stripped int
}

// Pruned is the outcome of pruning.
type Pruned struct {
	Users []Usage // who holds most first
	// Strays counts what is no job's folder, and was left alone. Problems has the first few of
	// these, and of the failures.
	Strays, Failures int
	Problems         []error
}

// A holding is one user's part of the spool.
type holding struct {
	Usage
	// The jobs that may go, the oldest first. The first passed of them have been stripped.
	jobs   []*storedJob
	passed int
}

type pruner struct {
	Pruned
	spool    *folder
	limits   Limits
	now      time.Time
	dryRun   bool
	holdings map[int]*holding
	counted  map[inode]bool
}

// Prune keeps a spool within its limits as of now. Root prunes every user's jobs, and others their
// own. With dryRun it removes nothing, and tells what it would.
func Prune(spool string, limits Limits, now time.Time, dryRun bool) (*Pruned, error) {
	var only []string
	if os.Geteuid() != 0 {
		only = userNames(os.Geteuid())
	}
	return prune(spool, only, limits, now, dryRun)
}

// PruneOwn is Prune of this user's folder, unless another of their jobs has just done that. It may
// be cut short at any point.
func (j Job) PruneOwn(limits Limits) {
	user, now := filepath.Dir(j.folder), time.Now()
	stamp := filepath.Join(user, prunedStamp)
	if info, err := os.Lstat(stamp); err == nil && now.Sub(info.ModTime()).Abs() < pruneEvery {
		return
	}
	_ = os.WriteFile(stamp, nil, 0o600) // over quota, pruning is needed all the more
	_, _ = prune(filepath.Dir(user), []string{filepath.Base(user)}, limits, now, false)
}

// prune takes the names of the users' folders, or nil for all.
func prune(spool string, names []string, limits Limits, now time.Time, dryRun bool) (*Pruned, error) {
	if _, err := checkSpool(spool); err != nil {
		return nil, err
	}
	access := unix.O_PATH
	if names == nil {
		access = unix.O_RDONLY
	}
	top, err := openTop(spool, access)
	if err != nil {
		return nil, err
	}
	defer top.close()
	if names == nil {
		if names, err = top.names(); err != nil {
			return nil, err
		}
	}
	p := pruner{spool: top, limits: limits, now: now, dryRun: dryRun, holdings: map[int]*holding{}, counted: map[inode]bool{}}
	for _, name := range names {
		p.note(p.survey(name))
	}
	holdings := slices.Collect(maps.Values(p.holdings))
	if limits.Size > 0 {
		p.shrink(slices.Clone(holdings))
	}
	slices.SortFunc(holdings, mostFirst)
	for _, h := range holdings {
		p.Users = append(p.Users, h.Usage)
	}
	return &p.Pruned, nil
}

func mostFirst(a, b *holding) int {
	return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.Owner, b.Owner))
}

func (p *pruner) note(err error) {
	switch {
	case unlessGone(err) == nil:
		return
	case errors.Is(err, ErrForeign):
		p.Strays++
	default:
		p.Failures++
	}
	if len(p.Problems) < mostProblems {
		p.Problems = append(p.Problems, err)
	}
}

// survey measures the jobs in a user's folder, and removes the expired as it meets them. The folder
// itself stays, so that nobody else can take its name from under a job.
func (p *pruner) survey(userFolder string) error {
	owner, named := uidIn(userFolder)
	if !named {
		return foreign(p.spool.path(userFolder), "not a user's folder")
	}
	user, err := p.spool.enter(userFolder, unix.O_RDONLY, owner)
	if err != nil {
		return err
	}
	defer user.close()
	if !isFolderOf(&user.stat, owner) {
		return foreign(user.Name(), "others can write to it")
	}
	if p.holdings[owner] == nil {
		p.holdings[owner] = &holding{Usage: Usage{Owner: owner}}
	}
	h := p.holdings[owner]
	names, err := user.names()
	// Jobs that end before their pruning does would otherwise all look at the same few.
	rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for _, name := range names {
		if !jobName.MatchString(name) {
			if name != prunedStamp {
				p.note(foreign(user.path(name), "not a job's folder"))
			}
			continue
		}
		job, err := measure(user, name, owner, p.counted)
		if p.note(err); err != nil {
			continue
		}
		job.userFolder, h.Jobs, h.Size = userFolder, h.Jobs+1, h.Size+job.size
		switch {
		case job.running(p.now):
			h.Running++
		case p.limits.Age > 0 && p.now.Sub(job.lastWrite()) > p.limits.Age:
			if p.remove(h, job, true) {
				h.Expired++
			}
		default:
			h.jobs = append(h.jobs, job)
		}
	}
	return err
}

func (p *pruner) remove(h *holding, job *storedJob, whole bool) (removed bool) {
	if !p.dryRun {
		if err := job.remove(p.spool, whole); err != nil {
			p.note(err)
			return false
		}
	}
	freed := job.traceSize
	if whole {
		freed, h.Jobs = job.size, h.Jobs-1
	}
	job.size, job.traceSize = job.size-freed, 0
	h.Size, h.Freed = h.Size-freed, h.Freed+freed
	return true
}

// shrink takes from whoever holds most, until the rest fits. What a user holds beyond the fair
// share and can't lose, as in running jobs, is not made up for from other users.
func (p *pruner) shrink(holdings []*holding) {
	slices.SortFunc(holdings, mostFirst)
	var total int64
	for _, h := range holdings {
		total += h.Size
		slices.SortFunc(h.jobs, func(a, b *storedJob) int {
			return cmp.Or(a.lastWrite().Compare(b.lastWrite()), cmp.Compare(a.name, b.name))
		})
	}
	share := fairShare(holdings, p.limits.Size)
	for total > p.limits.Size && len(holdings) > 0 {
		h := slices.MinFunc(holdings, mostFirst)
		before := h.Size
		if before <= share {
			return
		}
		if p.takeFrom(h) {
			total -= before - h.Size
		} else {
			total -= before - share
			holdings = slices.DeleteFunc(holdings, func(other *holding) bool { return other == h })
		}
	}
}

// fairShare is the most that each may keep if all are to fit. The holdings are sorted by mostFirst.
func fairShare(holdings []*holding, limit int64) int64 {
	for i, h := range slices.Backward(holdings) {
		if share := limit / int64(i+1); h.Size > share {
			return share
		}
		limit -= h.Size
	}
	return math.MaxInt64
}

// takeFrom removes a user's oldest trace, or once there is none, their oldest summary.
func (p *pruner) takeFrom(h *holding) (more bool) {
	switch {
	case h.passed < len(h.jobs):
		job := h.jobs[h.passed]
		h.passed++
		if job.traceSize == 0 {
			break
		}
		if !job.summed {
			if p.remove(h, job, true) {
				h.Evicted++
			}
			job.gone = true
		} else if p.remove(h, job, false) {
			h.Stripped++
			job.stripped = true
		}
	case len(h.jobs) > 0:
		job := h.jobs[0]
		h.jobs = h.jobs[1:]
		if !job.gone && p.remove(h, job, true) {
			if h.Evicted++; job.stripped {
				h.Stripped--
			}
		}
	default:
		return false
	}
	return true
}

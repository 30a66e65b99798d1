package launch

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"mpitrace/internal/record/parts"
	"mpitrace/internal/spool"
	"mpitrace/shim/fingerprint"
)

const (
	rankSocket = 3
	// leastRoom spares the job's end a wait for agents that can't write.
	leastRoom = 64 << 10
	// pruneLimit ends a pruning that the spool's file system holds up.
	pruneLimit = time.Minute
)

// Spool is where site mode records. Without a Dir, the trace goes to the Output of the Options.
type Spool struct {
	Dir    string
	Limits spool.Limits
	Share  bool // the spool's group may read the whole trace
}

// Configure is Exec for a rank that has started by itself, and asks as shm.Configure describes.
func Configure(opts Options, to Spool) error {
	peer, err := unix.GetsockoptUcred(rankSocket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return fmt.Errorf("this is started by a rank, not by hand: %w", err)
	}
	job, rank, size := fingerprint.Job(int(peer.Pid), os.Environ())
	run := runOf(job + incarnation(job, size, int(peer.Pid)))
	recording, err := opts.supervised(run)
	if err != nil {
		return err
	}
	recording.Quiet = true
	if to.Dir == "" {
		_, err = unix.Write(rankSocket, []byte(recording.Encode()))
		return err
	}
	// Every rank must arrive at one name, and only Slurm is sure to tell its job to all hosts.
	place, err := spool.Claim(to.Dir, cmp.Or(os.Getenv("SLURM_JOB_ID"), "job"), run, to.Share)
	if err != nil {
		return err
	}
	recording.Output, recording.Parts = place.Trace(), place.Parts()
	if parts.SpaceIn(place.Parts()).ForState(opts.KeepFree) >= leastRoom {
		_, err = unix.Write(rankSocket, []byte(recording.Encode()))
	}
	if _ = unix.Close(rankSocket); rank == 0 {
		time.AfterFunc(pruneLimit, func() { os.Exit(1) })
		place.PruneOwn(to.Limits)
	}
	return err
}

// incarnation tells apart the jobs of one rank that have one name: a process's id recurs within the
// life of a spool, and a step's shell may start many. It is empty for other jobs.
func incarnation(job string, size, pid int) string {
	p, err := procfs.NewProc(pid)
	if host, _ := os.Hostname(); err != nil || size != 1 && job != fmt.Sprintf("%s-%d", host, pid) {
		return ""
	}
	stat, _ := p.Stat() // zero if it is gone
	return fmt.Sprintf(" %d %d", pid, stat.Starttime)
}

package trace

import "time"

// Placement is what a launcher told the ranks of one host, and who of them did not come to MPI.
type Placement struct {
	// Launcher is "Open MPI", "MPICH", "Intel MPI" or "Slurm", or empty for another.
	Launcher string `json:"launcher,omitempty"`
	Size     int    `json:"size"`            // of the job, by the launcher's word
	Local    int    `json:"local,omitempty"` // ranks on this host; zero if the launcher does not say
	// Alone says that the library made a process the only rank of its MPI_COMM_WORLD.
	Alone bool `json:"alone,omitempty"`
	// Scripted says that a script stands between the launcher and the program.
	Scripted bool `json:"scripted,omitempty"`
	// Searched says that Late has all processes of the host's ranks that have made no MPI call.
	Searched bool       `json:"searched,omitempty"`
	Late     []LateRank `json:"late,omitempty"`
}

// LateRank is a process that has its rank from the launcher, and has made no MPI call.
type LateRank struct {
	Rank int32 `json:"rank"`
	PID  int   `json:"pid"`
	Task *Task `json:"task,omitempty"` // its main thread; of many processes only some are inspected
}

// Launch is what was seen, on its own host, of a launcher that did not get all ranks started.
type Launch struct {
	Launcher string `json:"launcher"` // its program's name
	// Waited is for how long it was seen to wait for hosts, and Stalled that this reached the threshold.
	Waited  time.Duration `json:"waited,omitempty"`
	Stalled bool          `json:"stalled,omitempty"`
	Killed  bool          `json:"killed,omitempty"` // by --kill-on-stall
	Over    bool          `json:"over,omitempty"`   // the launcher has ended
	// Absent counts the hosts whose daemon had not connected to it. They are among Unjoined.
	Absent   int            `json:"absent,omitempty"`
	Joined   int            `json:"joined,omitempty"`
	Unjoined []UnjoinedHost `json:"unjoined,omitempty"`
	// ShellStatus is that of a remote shell that has failed.
	ShellStatus int `json:"shell_status,omitempty"`

	// Status is the launcher's, where it ended by itself.
	Status int `json:"status,omitempty"`
	// Program is what it was to start, where that or its Libraries are missing on this host.
	Program   string `json:"program,omitempty"`
	Libraries string `json:"libraries,omitempty"` // with spaces between
	// Complaint is what the output says could not be had, where nothing else shows it.
	Complaint string `json:"complaint,omitempty"`
}

// The values of Launch.Complaint.
const (
	NoProgram = "program"
	NoLibrary = "library"
	NoHost    = "host"
)

// UnjoinedHost is a host from none of whose addresses a launcher had a connection.
type UnjoinedHost struct {
	Name       string `json:"name"`
	Unresolved bool   `json:"unresolved,omitempty"` // the name has no address
	// Dialing is the address that does not answer the remote shell, and Reached that one has.
	Dialing string `json:"dialing,omitempty"`
	Reached bool   `json:"reached,omitempty"`
}

func validLaunch(h *Host) {
	if l := h.Launch; l != nil {
		validTime(&l.Waited)
	}
	if p := h.Placement; p != nil {
		clamp(&p.Size, 0, maxRanks)
		clamp(&p.Local, 0, maxRanks)
		for i := range p.Late {
			if late := &p.Late[i]; late.Task != nil {
				validTask(late.Task)
			}
		}
	}
}

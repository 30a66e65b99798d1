package fingerprint

import "mpitrace/shim/shm"

// Process is what the agent makes of a rank's Hello. It holds no secret.
type Process struct {
	PID     int
	Program string
	Job     string
	// BatchJob is the batch system's ID, if there is one.
	BatchJob string
	// Rank and Size are the launcher's word, until the header has the library's.
	Rank, Size int
	// Launcher, LocalSize and Scripted are as trace.Placement has them.
	Launcher  string
	LocalSize int
	Scripted  bool

	Library, Version, ABI, Path string
	Settings                    map[string]string
}

// Of takes the fingerprint of a rank that is still running.
func Of(hello shm.Hello) Process {
	p := Process{PID: hello.PID, Program: hello.Program, ABI: hello.ABI, Path: hello.Path, Settings: Settings(hello.Environment)}
	p.BatchJob = BatchJob(hello.Environment)
	p.Library, p.Version = Library(hello.VersionText)
	at := placeOf(hello.PID, hello.Environment)
	p.Job, p.Rank, p.Size, p.Launcher, p.LocalSize = at.job, at.rank, at.size, at.launcher, at.localSize
	p.Scripted = at.size > 1 && belowScript(hello.PID, at.job)
	return p
}

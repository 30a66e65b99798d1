package fingerprint

import "mpitrace/shim/shm"

// Process is what the agent makes of a rank's Hello. It holds no secret.
type Process struct {
	PID     int
	Program string
	Job     string
	// Rank and Size are the launcher's word, until the header has the library's.
	Rank, Size int

	Library, Version, ABI, Path string
	Settings                    map[string]string
}

// Of takes the fingerprint of a rank that is still running.
func Of(hello shm.Hello) Process {
	p := Process{PID: hello.PID, Program: hello.Program, ABI: hello.ABI, Path: hello.Path, Settings: Settings(hello.Environment)}
	p.Library, p.Version = Library(hello.VersionText)
	p.Job, p.Rank, p.Size = Job(hello.PID, hello.Environment)
	return p
}

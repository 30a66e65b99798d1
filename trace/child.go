package trace

// Child is a process that a quiet rank has started, directly or not, or that holds the other end of
// a pipe for which one of them waits. Its arguments may hold secrets, and are not kept.
type Child struct {
	PID int `json:"pid"`
	// Parent is zero for a process that does not descend from the rank.
	Parent  int    `json:"parent,omitempty"`
	Program string `json:"program"`
	Script  string `json:"script,omitempty"`
	End     *End   `json:"end,omitempty"`  // if it is dead, and its parent has not collected it
	Task    *Task  `json:"task,omitempty"` // its most telling thread, if it was inspected
}

// Package parts writes the folder that hosts record to while a job runs, and seals it into one file.
// An agent writes through a Store, and the command around the launcher through WriteRun, Freeze,
// Trim, SealDraft and Remove. Package layout names the files, and package trace reads them.
package parts

// A recording is private to its user, unless it is shared in a spool.
const (
	folderMode = 0o700
	fileMode   = 0o600
)

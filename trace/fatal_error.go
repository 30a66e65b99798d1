package trace

// FatalError is an error in a rank for which the MPI library set out to end the job. The rank's End
// is then the doing of the library or the launcher.
type FatalError struct {
	At Time `json:"at"`
	// Message has the library's own words, up to 2 KiB. Open MPI's follow the name of the call and a colon.
	Message  string `json:"message"`
	TagLimit int32  `json:"tag_limit,omitempty"` // MPI_TAG_UB
	// FileLimit is the limit on open files, if the rank had reached it.
	FileLimit uint32 `json:"file_limit,omitempty"`
}

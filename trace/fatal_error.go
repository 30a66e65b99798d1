package trace

// FatalError is an error for which the MPI library ended the job.
type FatalError struct {
	TID int `json:"tid"` // the thread that met it
	// Message has the library's own words by line, up to 2 KiB. Open MPI's follow the name of the call and a colon.
	Message  []string `json:"message"`
	TagLimit int32    `json:"tag_limit,omitempty"` // MPI_TAG_UB
	// FileLimit is the limit on open files, if the rank had reached it.
	FileLimit uint32 `json:"file_limit,omitempty"`
}

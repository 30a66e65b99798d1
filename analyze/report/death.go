package report

// Death is the cause of a RankExited finding.
type Death string

// The causes of death.
const (
	DeathByCrash        Death = "crash"
	DeathByMemory       Death = "out-of-memory"
	DeathByKill         Death = "killed"
	DeathByAbort        Death = "abort" // abort, an assertion or MPI_Abort
	DeathByLibraryAbort Death = "library-abort"
	DeathByException    Death = "exception"
	DeathByExit         Death = "exit"
	DeathByTimeLimit    Death = "time-limit"
	DeathUnknown        Death = "unknown"
)

//go:build ignore

// This file tells "cgo -godefs" what to put in layout.go.

package shm

// #include "layout.h"
import "C"

type (
	Datatype  C.struct_mt_datatype
	Signature C.struct_mt_signature
	CommNote  C.struct_mt_comm_note
	Sum       C.struct_mt_sum
	Fatal     C.struct_mt_fatal_error
	Moment    C.struct_mt_moment
	Side      C.struct_mt_side
	Breach    C.struct_mt_breach
	Origin    C.struct_mt_origin
	Header    C.struct_mt_header
	Status    C.struct_mt_status
	SkipKey   C.struct_mt_skip_key
	Skipped   C.struct_mt_skipped
	Coarse    C.struct_mt_coarse
	Request   C.struct_mt_request
	Slot      C.struct_mt_slot
	Thread    C.struct_mt_thread
)

type (
	Region     C.struct_mt_region
	Reach      C.struct_mt_reach
	ShownReach C.struct_mt_shown_reach
	Place      C.struct_mt_place
	Run        C.struct_mt_run
	Access     C.struct_mt_access
)

const (
	Version        = C.MT_VERSION
	MaxThreads     = C.MT_MAX_THREADS
	MaxRequests    = C.MT_MAX_REQUESTS
	MaxSkipped     = C.MT_MAX_SKIPPED
	MaxCoarse      = C.MT_MAX_COARSE
	MaxNotedSites  = C.MT_MAX_NOTED_SITES
	MaxPatterns    = C.MT_MAX_PATTERNS
	MaxRuns        = C.MT_MAX_RUNS
	PatternShift   = C.MT_PATTERN_SHIFT
	TagBuckets     = C.MT_TAG_BUCKETS
	Slots          = C.MT_SLOTS
	NoteWords      = C.MT_NOTE_WORDS
	FirstRingWords = C.MT_FIRST_RING_WORDS
	OtherRingWords = C.MT_OTHER_RING_WORDS

	Drain  = C.MT_DRAIN
	Ending = C.MT_ENDING
	Flush  = C.MT_FLUSH

	StallSignal = C.MT_STALL_SIGNAL
	StallStatus = C.MT_STALL_STATUS

	HelloAt    = C.MT_HELLO_AT
	NotesAt    = C.MT_NOTES_AT
	SkippedAt  = C.MT_SKIPPED_AT
	CoarseAt   = C.MT_COARSE_AT
	RequestsAt = C.MT_REQUESTS_AT
	ThreadsAt  = C.MT_THREADS_AT
	ThreadSize = C.MT_THREAD_SIZE

	TagLongCall = C.MT_LONG_CALL
	TagPolls    = C.MT_POLLS
	TagDefine   = C.MT_DEFINE
	TagOrigin   = C.MT_ORIGIN
	TagResume   = C.MT_RESUME
	TagBegin    = C.MT_BEGIN
	TagStart    = C.MT_START
	TagEnd      = C.MT_END
	TagStatus   = C.MT_STATUS
	TagResult   = C.MT_RESULT

	FateCancelled = C.MT_CANCELLED
	FateFreed     = C.MT_FREED
	FateAbandoned = C.MT_ABANDONED

	UncountedReceives   = C.MT_UNCOUNTED_RECEIVES
	UncountedOperations = C.MT_UNCOUNTED_OPERATIONS

	CoarseCalls      = C.MT_COARSE_CALLS
	CoarsePolls      = C.MT_COARSE_POLLS
	CoarseFailed     = C.MT_COARSE_FAILED
	CoarseCollective = C.MT_COARSE_COLLECTIVE
	CoarseBytes      = C.MT_COARSE_BYTES
	CoarseSent       = C.MT_COARSE_SENT
	CoarseCancelled  = C.MT_COARSE_CANCELLED
	CoarseAbandoned  = C.MT_COARSE_ABANDONED
	CoarseReceived   = C.MT_COARSE_RECEIVED
	MixedTags        = C.MT_MIXED_TAGS
	FromAnySource    = C.MT_FROM_ANY_SOURCE

	NoteComm    = C.MT_NOTE_COMM
	NoteName    = C.MT_NOTE_NAME
	NoteFree    = C.MT_NOTE_FREE
	NoteBasic   = C.MT_NOTE_BASIC
	NotePattern = C.MT_NOTE_PATTERN
	NoteModule  = C.MT_NOTE_MODULE
	NoteLine    = C.MT_NOTE_LINE
	NoteCaller  = C.MT_NOTE_CALLER
	NoteRegion  = C.MT_NOTE_REGION
	NoteReach   = C.MT_NOTE_REACH
	NoteAccess  = C.MT_NOTE_ACCESS
	NotePost    = C.MT_NOTE_POST

	SkippedCall  = C.MT_SKIPPED_CALL
	SkippedPolls = C.MT_SKIPPED_POLLS
	SkippedStart = C.MT_SKIPPED_START
	SkippedEnd   = C.MT_SKIPPED_END

	RequestActive     = C.MT_ACTIVE
	RequestCancelling = C.MT_CANCELLING
)

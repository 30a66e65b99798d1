package trace

// Fault is a signal that a rank did not survive.
type Fault struct {
	Signal  string  `json:"signal"`
	Code    int     `json:"code"`              // si_code
	Address uint64  `json:"address,omitempty"` // of the memory, or of the instruction for SIGFPE and SIGILL
	Meaning Meaning `json:"meaning,omitempty"`
	// Limit is the size to which an overflowed stack could grow, in bytes.
	Limit uint64 `json:"limit,omitempty"`
	// File is what was mapped at Address.
	File string `json:"file,omitempty"`
	// Extension is the instruction set of an illegal instruction, where its bytes tell.
	Extension string `json:"extension,omitempty"`
	// Sender is the process that sent the signal.
	Sender int `json:"sender,omitempty"`
}

// Meaning is what a fault's code and address say of its cause.
type Meaning string

// The meanings of a fault.
const (
	NullPointer         Meaning = "null"
	NullCall            Meaning = "null-call"
	Unmapped            Meaning = "unmapped"
	Protected           Meaning = "protected" // the memory is there, and forbids that access
	InvalidAddress      Meaning = "invalid"   // not an address at all, or misaligned
	StackOverflow       Meaning = "stack-overflow"
	ThreadStackOverflow Meaning = "thread-stack-overflow"
	FileSystemFull      Meaning = "full"
	BeyondFile          Meaning = "beyond-file"
	MemoryError         Meaning = "memory-error" // of the hardware
	IntegerDivision     Meaning = "integer-division"
	FloatDivision       Meaning = "float-division"
	FloatOverflow       Meaning = "float-overflow"
	FloatInvalid        Meaning = "float-invalid"
	MissingInstruction  Meaning = "missing-instruction" // the host's CPU lacks Extension
	Trap                Meaning = "trap"                // an instruction that is meant to be illegal
	Sent                Meaning = "sent"                // by another process
)

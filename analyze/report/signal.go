package report

// Signal is the name of a signal, such as "SIGSEGV".
type Signal string

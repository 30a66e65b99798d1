// Package trace is the file format of mpitrace: the types that a trace holds, their writer and
// their streaming reader. Open reads a sealed trace, and a running or killed job alike.
//
// A trace keeps state apart from history. State is a Host snapshot with each Rank's open calls,
// pending requests and Ledger; it is small, exact, and enough to diagnose a hang. History is each
// rank's Events and each host's NetworkLog; it is large, and may have gaps.
package trace

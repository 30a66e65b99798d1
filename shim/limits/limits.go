// Package limits tells whether a job's limits leave room for recording it. It is C, for ranks and
// the relay, in which no Go runs. Importing it links what shortage.h declares.
package limits

// #cgo CFLAGS: -std=gnu11 -fvisibility=hidden
import "C"

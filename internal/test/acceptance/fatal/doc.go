// Package fatal tests jobs that the MPI library ends for an error.
package fatal

// Command mpitrace records MPI jobs and explains why they hang or run slowly.
package main

import (
	"os"

	"mpitrace/internal/record/launch/child"
)

func main() {
	os.Exit(child.Run(func() int { return run(os.Args[1:]) }))
}

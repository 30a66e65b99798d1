// Command mpitrace records MPI jobs and explains why they hang or run slowly.
package main

import "os"

func main() {
	os.Exit(run(os.Args[1:]))
}

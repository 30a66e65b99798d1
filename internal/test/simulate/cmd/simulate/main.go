// Command simulate writes a simulated trace, for measuring mpitrace at scale:
//
//	go run ./internal/test/simulate/cmd/simulate --ranks 100000 --fault hang -o hang.trace
package main

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"mpitrace/internal/test/simulate"
)

func main() {
	var o simulate.Options
	output := pflag.StringP("output", "o", "simulated.trace", "the trace to write")
	pflag.IntVar(&o.Ranks, "ranks", 64, "size of the job")
	pflag.IntVar(&o.Hosts, "hosts", 0, "number of hosts (default one for every 64 ranks)")
	pflag.Int64Var(&o.Calls, "calls", 0, "calls of all ranks together (default two steps a rank)")
	pflag.StringVar((*string)(&o.Fault), "fault", string(simulate.Healthy), "healthy, straggler or hang")
	pflag.Uint64Var(&o.Seed, "seed", 0, "seed of the noise")
	pflag.Int64Var(&o.MaxSize, "max-size", 0, "bytes of history for each host (default no bound)")
	pflag.Parse()
	if err := simulate.Write(*output, o); err != nil {
		fmt.Fprintln(os.Stderr, "simulate:", err)
		os.Exit(2)
	}
}

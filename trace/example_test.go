package trace_test

import (
	"fmt"
	"log"

	"mpitrace/trace"
)

// Where was each rank when its job was killed? Only v2-killed.trace.parts exists.
func ExampleOpenState() {
	t, err := trace.OpenState("../testdata/traces/v2-killed.trace")
	if err != nil {
		log.Fatal(err)
	}
	defer t.Close()
	for _, job := range t.Jobs {
		for rank := range job.Ranks {
			for _, thread := range rank.Threads {
				if call := thread.Open; call != nil {
					fmt.Printf("rank %d is in %s\n", rank.Rank, call.Func)
				}
			}
		}
	}
	// Output:
	// rank 0 is in MPI_Bcast
}

// History comes in batches, so that its length does not matter.
func ExampleJob_Events() {
	t, err := trace.Open("../testdata/traces/v2-killed.trace")
	if err != nil {
		log.Fatal(err)
	}
	defer t.Close()
	cursor := t.Jobs[0].Events(0)
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		if batch.Gap != nil {
			fmt.Println("calls are missing here")
		}
		for _, event := range batch.Events {
			fmt.Println(event.Call.Func)
		}
	}
	if err := cursor.Err(); err != nil {
		fmt.Println(err)
	}
	// Output:
	// MPI_Init
}

package trace

import "mpitrace/shim/calls"

var psendInit = calls.Lookup("MPI_Psend_init")

// Unready returns how many partitions of a partitioned send have not been marked ready since its
// start, and the first of them. Such a request keeps both in Place.
func (q *Request) Unready() (count, first uint64) {
	const firstBits = 24
	if q.Origin == nil || q.Origin.Func != psendInit || q.Place>>firstBits == 0 {
		return 0, 0
	}
	return q.Place >> firstBits, q.Place & (1<<firstBits - 1)
}

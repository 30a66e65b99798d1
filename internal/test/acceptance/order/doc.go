// Package order tests the findings about threads, wildcards and the order of collectives on real jobs.
package order

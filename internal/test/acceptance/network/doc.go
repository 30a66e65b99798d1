// Package network tests the network's verdicts on real MPI jobs, with faults put into a lab of network namespaces.
package network

// Package hangs tests the diagnosis of real jobs that hang, die or only seem to.
package hangs

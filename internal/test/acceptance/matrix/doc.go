// Package matrix tests that every MPI library, language and family of calls is recorded exactly,
// and that a program behaves the same whether or not it is traced.
package matrix

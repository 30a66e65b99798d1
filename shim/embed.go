// Package shim holds the source of the two libraries that run inside a rank, so that an mpitrace
// made by a plain "go install" can build them.
package shim

import "embed"

// Source is this folder.
//
//go:embed *
var Source embed.FS

//go:generate go run ./generate

// Package leaks tests the reports of handles that are never freed.
package leaks

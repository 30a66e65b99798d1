// Package windows tests the findings about one-sided communication on real jobs.
package windows

// Package version names this build of mpitrace.
package version

import "runtime/debug"

const release = "0.1.0"

// String returns the release, and the commit where the build knows it.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" && len(setting.Value) >= 7 {
				return release + "+" + setting.Value[:7]
			}
		}
	}
	return release
}

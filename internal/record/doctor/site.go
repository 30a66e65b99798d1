package doctor

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"mpitrace/internal/present/words"
	"mpitrace/internal/record/launch"
	"mpitrace/internal/spool"
)

// Site is what the configuration makes of site mode, which never tells of its own troubles.
type Site struct {
	Files    []string // the configuration files that exist
	Problems []error  // in them
	Off      error    // why no job is recorded in site mode
	Spool    string
	Output   string // counts where there is no Spool
	KeepFree int64
}

func (s Site) checks() []check {
	checks := []check{{"configuration", false, result{answer: there, detail: cmp.Or(words.List(s.Files), "no file, so the defaults hold")}}}
	if s.Problems != nil {
		checks = nil
	}
	for _, problem := range s.Problems {
		checks = append(checks, check{"configuration", false, result{answer: absent, detail: problem.Error()}})
	}
	if s.Off == nil && s.Spool != "" {
		checks = append(checks, check{"spool", false, checkSpool(s.Spool, s.KeepFree)})
	}
	return append(checks, check{"site mode", false, s.checkMode(os.Getenv("LD_PRELOAD"))})
}

func checkSpool(dir string, keepFree int64) result {
	remedy := "an administrator can run: install -d -m 3773 -g SUPPORT_GROUP " + words.Shell(dir)
	if err := spool.Check(dir); err != nil {
		return result{absent, err.Error(), remedy}
	}
	var disk unix.Statfs_t
	if err := cmp.Or(unix.Access(dir, unix.W_OK|unix.X_OK), unix.Statfs(dir, &disk)); err != nil {
		return result{absent, fmt.Sprintf("%s: %v", dir, err), remedy}
	}
	if info, err := os.Stat(dir); err == nil && os.Geteuid() == 0 && info.Mode()&0o022 == 0 {
		return result{absent, "only root can write to " + dir, remedy}
	}
	free := int64(disk.Bavail) * disk.Bsize
	has := fmt.Sprintf("%s has %s free", dir, words.Size(free))
	return either(free >= keepFree, has, has+", and keep-free is "+words.Size(keepFree), "make room, or lower spool-size")
}

// checkMode looks for what a rank would: the preload, and the command beside it.
func (s Site) checkMode(preloads string) result {
	const remedy = "optional: it records every job with no command; see docs/site.md"
	if s.Off != nil {
		return result{absent, s.Off.Error(), remedy}
	}
	for _, library := range strings.FieldsFunc(preloads, func(r rune) bool { return r == ':' || r == ' ' }) {
		if filepath.Base(library) != launch.LibraryNames[0] {
			continue
		}
		library, err := filepath.EvalSymlinks(library)
		if err != nil {
			return result{absent, "LD_PRELOAD: " + err.Error(), remedy}
		}
		command := filepath.Join(library, "../../../bin/mpitrace")
		theirs, _ := os.Stat(command)
		if own, _ := os.Stat("/proc/self/exe"); !os.SameFile(own, theirs) {
			return result{unknown, "LD_PRELOAD names the library of another installation", "run: " + words.Shell(command) + " doctor"}
		}
		return result{answer: there, detail: "jobs that start from here are recorded into " + cmp.Or(s.Spool, s.Output)}
	}
	return result{absent, "LD_PRELOAD lacks " + launch.LibraryNames[0], "run: module load mpitrace, or set Slurm's TaskProlog; see docs/site.md"}
}

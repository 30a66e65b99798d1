package main

import (
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/pflag"

	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
	"mpitrace/internal/spool"
)

var pruneCommand = command{
	name:    "prune",
	args:    "[flags] [SPOOL]",
	summary: "keep a site's spool within its size and age",
	help: `
It removes the jobs that are too old. While the spool is too large, it takes from the user who
holds most: their oldest traces first, and then their summaries. Running jobs stay.

Root prunes the jobs of all users, and anyone else their own. SPOOL and the limits default to
those of the site's file.

  mpitrace prune --dry-run
  mpitrace prune --spool-size 500g --spool-age 30d /shared/mpitrace`,
	setup: func(flags *pflag.FlagSet) runFunc {
		var asked spool.Limits
		flags.Func("spool-size", "keep all jobs together within `SIZE`; 0 for no limit", func(text string) error {
			return setSpoolSize(&asked, text)
		})
		flags.Func("spool-age", "remove jobs older than `AGE`, such as 36h, 90d, 2w or 1y; 0 for no limit", func(text string) (err error) {
			asked.Age, err = spool.ParseAge(text)
			return err
		})
		dryRun := flags.Bool("dry-run", false, "remove nothing, and tell what would go")
		return func(args []string) error {
			dir, limits, err := siteSpool()
			sizeGiven, ageGiven := flags.Changed("spool-size"), flags.Changed("spool-age")
			switch {
			case len(args) > 1:
				return usagef("name one spool")
			case err != nil && (len(args) == 0 || !sizeGiven || !ageGiven):
				return fmt.Errorf("nothing is pruned while the site's file has a mistake, which may hide a limit:\n%w", err)
			case len(args) == 1:
				dir = args[0]
			case dir == "":
				return usagef("name the spool, since %s does not", siteFile().path)
			}
			if sizeGiven {
				limits.Size = asked.Size
			}
			if ageGiven {
				limits.Age = asked.Age
			}
			pruned, err := spool.Prune(dir, limits, time.Now(), *dryRun)
			if err != nil {
				return err
			}
			printPruned(os.Stdout, pruned, limits, *dryRun)
			return reportPruneProblems(os.Stderr, pruned)
		}
	},
}

func setSpoolSize(limits *spool.Limits, text string) error {
	if limits.Size = 0; text == "0" {
		return nil
	}
	return (*sizeValue)(&limits.Size).Set(text)
}

func printPruned(w io.Writer, pruned *spool.Pruned, limits spool.Limits, dryRun bool) {
	var all spool.Usage
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(pruned.Users) > 0 {
		fmt.Fprintln(table, "user\tholds\tjobs\trunning\tfreed\texpired\tcut to summary\tevicted")
	}
	for _, u := range pruned.Users {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\t%d\t%d\t%d\n", term.Safe(spool.UserName(u.Owner)),
			words.Size(u.Size), u.Jobs, u.Running, words.Size(u.Freed), u.Expired, u.Stripped, u.Evicted)
		all.Size, all.Freed, all.Jobs = all.Size+u.Size, all.Freed+u.Freed, all.Jobs+u.Jobs
	}
	_ = table.Flush() // there is nowhere else to say it
	verb := "freed"
	if dryRun {
		verb = "would free"
	}
	fmt.Fprintf(w, "%s %s, which leaves %s in %s\n", verb, words.Size(all.Freed), words.Size(all.Size), words.Count(all.Jobs, "job"))
	if limits.Size > 0 && all.Size > limits.Size {
		fmt.Fprintf(w, "that is over the limit of %s: the excess is in jobs that run or could not be removed\n", words.Size(limits.Size))
	}
}

func reportPruneProblems(w io.Writer, pruned *spool.Pruned) error {
	for _, problem := range pruned.Problems {
		fmt.Fprintln(w, "mpitrace: left alone:", term.Safe(problem.Error()))
	}
	if more := pruned.Strays + pruned.Failures - len(pruned.Problems); more > 0 {
		fmt.Fprintf(w, "mpitrace: left alone: %d more\n", more)
	}
	if pruned.Failures > 0 {
		return exitStatus(1)
	}
	return nil
}

package death

import (
	"cmp"
	"slices"
	"strings"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "launch-failed", Doc: "the ranks never started, never met, or each ran as a job of its own",
		Class: report.FailedLaunch, Certainty: report.Inferred, Run: launchFailed,
	})
}

func launchFailed(m *model.Model) []report.Finding {
	for _, find := range []func(*model.Model) *report.Finding{wrongLauncher, notStarted, notInInit} {
		if f := find(m); f != nil {
			f.Kind = report.LaunchFailed
			return []report.Finding{*f}
		}
	}
	return nil
}

// launcherNames has what users call each family's launcher.
var launcherNames = map[string]string{
	"Open MPI": "Open MPI's mpirun", "MPICH": "MPICH's mpiexec (Hydra)", "Intel MPI": "Intel MPI's mpiexec", "Slurm": "Slurm's srun",
}

// wrongLauncher finds processes that a launcher started as one job, and that their library did not join.
func wrongLauncher(m *model.Model) *report.Finding {
	i := slices.IndexFunc(m.Job.Hosts, func(h *trace.Host) bool { return h.Placement != nil && h.Placement.Alone && len(h.Ranks) > 0 })
	if i < 0 {
		return nil
	}
	p, setup := m.Job.Hosts[i].Placement, m.Job.Setup(m.Job.Hosts[i].Ranks[0].Rank)
	launcher, library := cmp.Or(launcherNames[p.Launcher], "the launcher"), strings.TrimSpace(setup.Library+" "+setup.Version)
	f := &report.Finding{
		Severity: report.Error,
		Summary: report.Say("%s started %s processes of a program that uses %s, and each ran as a job of one rank.",
			launcher, report.Number(p.Size), library),
		Evidence: []report.Statement{
			report.Say("the launcher gave the job %s, and MPI_COMM_WORLD has 1", report.Count(p.Size, "rank")),
			report.Say("%s loaded %s", m.Program, cmp.Or(setup.Path, library)),
		},
		Advice: []report.Statement{report.Say("Start it with the mpiexec that comes with %s, or build it with the launcher's own MPI.", library)},
	}
	if p.Launcher == "Slurm" {
		f.Advice = append(f.Advice, report.Command("srun --mpi=list").With(report.Text("shows the choices: Open MPI needs --mpi=pmix, and MPICH mostly --mpi=pmi2")))
	}
	// A farm of serial tasks looks the same, and only the launcher of an MPI library is there for one job.
	switch {
	case p.Scripted:
		f.Severity, f.Class = report.Note, report.Circumstance
		f.Evidence = append(f.Evidence, report.Text("a script started each of them, so this may be meant"))
	case p.Launcher == "Slurm" || p.Launcher == "":
		f.Severity, f.Class = report.Warning, report.Circumstance
		f.Evidence = append(f.Evidence, report.Say("%s also starts independent tasks, so this may be meant", launcher))
	default:
		f.Explains = []int32{0}
	}
	f.Advice = append(f.Advice, report.Text("If they are meant to be separate serial runs, nothing is wrong."))
	return f
}

var complaints = map[string]struct{ what, advice string }{
	trace.NoProgram: {"the launcher could not run the program", "Check its spelling, the working directory and PATH. Every host needs it at the same path."},
	trace.NoLibrary: {"a shared library is missing", "Load the modules that the program was built with, or add the library's folder to LD_LIBRARY_PATH."},
	trace.NoHost:    {"the launcher could not start its daemon on a host", "ssh must reach every host with no question, and find MPI there at the same path."},
}

// notStarted tells what was seen of a launcher that did not get its ranks started.
func notStarted(m *model.Model) *report.Finding {
	l, here := m.Launch, report.Host(m.LaunchHost)
	if l == nil || m.Job.HasRanks() && (len(m.MissingRanks) == 0 || !m.AllInInit()) {
		return nil
	}
	f := &report.Finding{Severity: report.Error, Hosts: []string{m.LaunchHost}}
	switch {
	case l.Complaint != "":
		lack := complaints[l.Complaint]
		f.Summary, f.Hosts = report.Say("no rank started: the output says that %s.", cmp.Or(lack.what, "the launch failed")), nil
		f.Advice = []report.Statement{report.Text(strings.TrimSpace("Read the job's last output for the name. " + lack.advice))}
	case l.Libraries != "":
		f.Summary = report.Say("no rank started: %s needs %s, which the loader does not find on %s.", l.Program, words.List(strings.Fields(l.Libraries)), here)
		f.Advice = []report.Statement{report.Text(complaints[trace.NoLibrary].advice),
			report.Command("ldd " + words.Shell(l.Program)).With(report.Text("shows what is found"))}
	case l.Program != "":
		f.Summary = report.Say("no rank started: there is no program %s on %s, or it is not executable.", l.Program, here)
		f.Advice = []report.Statement{report.Text(complaints[trace.NoProgram].advice)}
	default:
		describeUnjoined(m, f)
	}
	if l.Status != 0 {
		f.Evidence = append(f.Evidence, report.Say("%s exited with status %d, and no rank was recorded", l.Launcher, l.Status))
	}
	return f
}

func describeUnjoined(m *model.Model, f *report.Finding) {
	l, here := m.Launch, report.Host(m.LaunchHost)
	f.Hosts = nil
	for _, h := range l.Unjoined {
		f.Hosts = append(f.Hosts, h.Name)
		if why := whyUnjoined(h, here); !why.IsZero() && len(f.Evidence) < detect.MostLines {
			f.Evidence = append(f.Evidence, why)
		}
	}
	who := report.Say("%s", report.Hosts(f.Hosts))
	switch {
	case len(f.Hosts) == 0 || len(f.Hosts) < l.Absent:
		who = report.Say("%s", report.Count(l.Absent, "host"))
	case len(f.Hosts) > max(l.Absent, 1) && l.Absent > 0:
		who = report.Say("%d of %s", l.Absent, who)
	}
	f.Summary = report.Say("%s never joined the job, so %s could not start all ranks.", who, l.Launcher)
	if m.Live {
		f.Summary = report.Say("%s waits for %s to join the job.", l.Launcher, who)
	}
	if l.Absent == 0 {
		f.Certainty = report.Suspected
		f.Summary = report.Say("no rank started, and %s ended with the status of an ssh that can't log in. Its other hosts: %s.", l.Launcher, who)
	} else {
		f.Evidence = append(f.Evidence, report.Say("%s on %s had no connection from a daemon there after %s; %s had joined",
			l.Launcher, here, report.Duration(l.Waited), report.Count(l.Joined, "other host")))
	}
	host := "HOST"
	if len(f.Hosts) > 0 {
		host = words.Shell(f.Hosts[0])
	}
	f.Advice = []report.Statement{report.Command("ssh " + host + " true").With(report.Say("on %s, must return at once and ask nothing", here))}
	switch {
	case l.ShellStatus != 0:
		f.Evidence = append(f.Evidence, report.Say("a remote shell exited with status %d, and the launcher went on waiting", l.ShellStatus))
		f.Advice = append(f.Advice, report.Text("The remote shell's own message is in the job's error output."))
	case l.Absent > 0:
		f.Severity = detect.WaitSeverity(m)
		f.Evidence = append(f.Evidence, report.Text("the remote shell that starts the daemon was still running"))
		f.Advice = append(f.Advice, report.Say("If it does, look for a firewall or a wrong interface: the daemon must reach %s by TCP, on any port.", here))
	}
	f.Advice = append(f.Advice, report.Text("To get on meanwhile, leave that host out."))
	if m.Job.HasRanks() {
		waitInInit(m, f)
	}
}

func whyUnjoined(h trace.UnjoinedHost, here report.Host) report.Statement {
	switch host := report.Host(h.Name); {
	case h.Dialing != "":
		return report.Say("%s does not answer the remote shell at %s", host, h.Dialing)
	case h.Reached:
		return report.Say("the remote shell has reached %s, so the login or the daemon's way back hangs", host)
	case h.Unresolved:
		return report.Say("the name %s has no address on %s", host, here)
	}
	return report.Statement{}
}

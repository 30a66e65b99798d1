package mpitest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"mpitrace/internal/present/words"
)

// guestScript turns Yama on, and defines how a job runs: in a cgroup of its own, and not as root.
const guestScript = `set -e
echo 1 >/proc/sys/kernel/yama/ptrace_scope
mount -o remount,size=64G /run # or --keep-free would leave no room for history
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
job() {
	local name=$1 memory=$2 seconds=$3 status=0 began=$SECONDS
	shift 3
	mkdir -m 777 /run/$name /sys/fs/cgroup/$name
	echo $memory >/sys/fs/cgroup/$name/memory.max
	export CPU_MAX=/sys/fs/cgroup/$name/cpu.max
	[[ ! -e $CPU_MAX ]] || { echo 200000 >$CPU_MAX && chmod 666 $CPU_MAX; }
	: >/run/$name/output
	(
		echo 0 >/sys/fs/cgroup/$name/cgroup.procs && cd /run/$name &&
			exec setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME=/run/$name "$@"
	) &>/run/$name/output &
	JOB=$!
	{ timeout $seconds tail -s 0.2 --pid $JOB -n +1 -f /run/$name/output || echo "timed out" >>/run/$name/output; } |
		(cd /run/$name && ${name}_cues || :; cat >/dev/null)
	echo 1 >/sys/fs/cgroup/$name/cgroup.kill
	wait $JOB || status=$?
	cp -r /run/$name .
	echo "$name: status $status after $((SECONDS - began)) s"
}
`

// guestSlurm starts a Slurm that tracks a job's processes as clusters do.
const guestSlurm = `mkdir -p /run/slurm/freezer
mount -t cgroup -o freezer freezer /run/slurm/freezer
printf 'CgroupPlugin=cgroup/v1\nCgroupMountpoint=/run/slurm\n' >/run/slurm/cgroup.conf
cat >/run/slurm/slurm.conf <<CONF
ClusterName=guest
SlurmctldHost=guest
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/cgroup
SelectType=select/linear
SlurmdParameters=config_overrides
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
MessageTimeout=100
MailProg=/bin/true
ReturnToService=2
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/spool
NodeName=guest CPUs=4
PartitionName=all Nodes=ALL Default=YES
CONF
export SLURM_CONF=/run/slurm/slurm.conf
ip address add 10.77.0.1/32 dev lo # getaddrinfo gives Slurm nothing on a host with 127.0.0.1 alone
slurmctld -D &>slurmctld.log &
slurmd -D &>slurmd.log &
timeout 200 sh -c 'until sinfo -h -t idle -o %t | grep -q idle; do sleep 1; done' || { cat slurm*.log; exit 1; }
`

// A Guest is one boot of scripts/vm.sh: Debian's own kernel, with Yama on. Booting is slow, so
// jobs are added first and then run in turn.
type Guest struct {
	dir     string
	script  []string
	jobs    int
	timeout time.Duration
}

// A GuestJob names what a job leaves once its guest has run.
type GuestJob struct{ dir string }

// NewGuest returns a guest with no jobs.
func NewGuest(t T) *Guest {
	t.Helper()
	NeedProgram(t, "qemu-system-x86_64")
	_, err := os.Stat(Tool("vm", "initrd.cpio"))
	Need(t, err == nil, "the guest's kernel is missing (see scripts/setup.sh)")
	// A first read of a file is slow there, and a rank waits only so long for its agent.
	warm := fmt.Sprintf("cat %[1]s/bin/* %[1]s/lib/*/* >/dev/null", words.Shell(Prefix(t)))
	return &Guest{dir: Dir(t), script: []string{guestScript, warm}, timeout: 5 * time.Minute}
}

// StartSlurm lets the jobs that follow use srun, on one host and with proctrack/cgroup.
func (g *Guest) StartSlurm(t T) {
	t.Helper()
	NeedProgram(t, "slurmctld")
	NeedProgram(t, "slurmd")
	g.AsRoot(guestSlurm)
}

// AddSwapAndQuotas gives the jobs that follow swap space, and a quota of two CPUs that they may
// change in the file $CPU_MAX.
func (g *Guest) AddSwapAndQuotas() {
	g.AsRoot("modprobe brd rd_nr=1 rd_size=524288", "mkswap -q /dev/ram0", "swapon /dev/ram0",
		"echo +cpu >/sys/fs/cgroup/cgroup.subtree_control")
}

// AsRoot adds shell commands that run before the jobs that follow.
func (g *Guest) AsRoot(commands ...string) { g.script = append(g.script, commands...) }

// A Cue is a shell command that root runs in a job's folder, once a line of the job's output has the
// text. $JOB is the job's first process. A later cue waits for what the one before brings about.
type Cue struct{ Text, Command string }

// Add adds a job, whose cgroup has a limit of so many bytes unless that is 0. Of the command only
// Args, Env and Timeout count, which is five minutes by default.
func (g *Guest) Add(c Cmd, memory int, cues ...Cue) GuestJob {
	name, limit, timeout := fmt.Sprint("job", g.jobs), "max", cmp.Or(c.Timeout, 5*time.Minute)
	if memory > 0 {
		limit = strconv.Itoa(memory)
	}
	line := fmt.Sprintf("job %s %s %.0f", name, limit, timeout.Seconds())
	for _, word := range slices.Concat(c.Env, c.Args) {
		line += " " + words.Shell(word)
	}
	steps := ":"
	for _, cue := range cues {
		steps += fmt.Sprintf(" && grep -qF -e %s && %s", words.Shell(cue.Text), cue.Command)
	}
	g.script = append(g.script, fmt.Sprintf("%s_cues() { %s; }", name, steps))
	g.script, g.jobs, g.timeout = append(g.script, line), g.jobs+1, g.timeout+timeout
	return GuestJob{filepath.Join(g.dir, name)}
}

// Run boots the guest, and returns when its jobs have ended.
func (g *Guest) Run(t T) *Result {
	t.Helper()
	Must(t, os.WriteFile(filepath.Join(g.dir, "jobs.sh"), []byte(strings.Join(g.script, "\n")+"\n"), 0o644))
	return Command(Path("scripts/vm.sh"), "bash", "jobs.sh").With(fmt.Sprintf("VM_TIMEOUT=%.0f", g.timeout.Seconds())).
		In(g.dir).Within(g.timeout + time.Minute).OK(t)
}

// Trace returns the default path of the job's trace.
func (j GuestJob) Trace() string { return filepath.Join(j.dir, "run.trace") }

// Output returns what the job wrote to stdout and stderr.
func (j GuestJob) Output(t T) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(j.dir, "output"))
	Must(t, err)
	return string(text)
}

package mpitest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const slurmConf = `ClusterName=lab
SlurmctldHost=h1
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
SelectType=select/linear
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
MailProg=/bin/true
KillWait=2
ReturnToService=2
StateSaveLocation=%[1]s/state
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdSpoolDir=%[1]s/spool-%%n
SlurmdPidFile=%[1]s/%%n.pid
TmpFS=/dev/shm
NodeName=h[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES
`

// A Slurm is a real Slurm on two hosts of a lab.
type Slurm struct {
	lab *Lab
	env []string
}

// NewSlurm starts its daemons, which end with the test. Settings are more lines of slurm.conf.
func NewSlurm(t T, settings ...string) Slurm {
	t.Helper()
	lab, dir := NewLab(t, 2, 1), Dir(t)
	conf := filepath.Join(dir, "slurm.conf")
	Must(t, os.WriteFile(conf, fmt.Appendf(nil, slurmConf+"%[2]s\n", dir, strings.Join(settings, "\n")), 0o644))
	// A lab's host has no cgroups mounted. Nothing here uses them, but slurmd insists on detecting a version.
	Must(t, os.WriteFile(filepath.Join(dir, "cgroup.conf"), []byte("CgroupPlugin=cgroup/v1\n"), 0o644))
	c := Slurm{lab, []string{
		"SLURM_CONF=" + conf, "PATH=" + filepath.Join(Prefix(t), "bin") + ":" + os.Getenv("PATH"),
		"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=tcp,self", "OMPI_MCA_btl_tcp_if_include=eth0", "OMPI_MCA_mpi_yield_when_idle=1",
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "UCX_TLS=self,sm",
	}}
	c.Command(NeedProgram(t, "slurmctld"), "-D").Within(5 * time.Minute).Start(t)
	for _, host := range []string{"h1", "h2"} {
		lab.Exec(host, NeedProgram(t, "slurmd"), "-D").With(c.env...).Within(5 * time.Minute).Start(t)
	}
	Eventually(t, 30*time.Second, "Slurm to start", func() bool {
		return c.Command("sinfo", "-h", "-t", "idle", "-o", "%D %t").Run(t).Stdout == "2 idle\n"
	})
	return c
}

// Command runs on h1.
func (c Slurm) Command(args ...string) Cmd { return c.lab.Exec("h1", args...).With(c.env...) }

// Srun starts 3 ranks of Open MPI on both hosts.
func (c Slurm) Srun(args ...string) Cmd {
	return c.Command("srun", "--mpi=pmix", "-N", "2", "-n", "3").Arg(args...)
}

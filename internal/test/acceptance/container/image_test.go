package container

import (
	"os"
	"path/filepath"
	"testing"

	"mpitrace/internal/test/mpitest"
)

// imageScript fills a folder from this machine's files. The program and MPI lie where nothing does
// outside, and the library is reached by an absolute link.
const imageScript = `set -e
mkdir -p bare/{usr/{bin,lib,lib64},etc,tmp,proc,sys,dev,var/tmp,opt/site/{bin,lib,store}} && cd bare
ln -s usr/{bin,lib,lib64} . && touch etc/{passwd,group}
cp "$1" opt/site/bin/solver && cp /usr/bin/{mpiexec.hydra,hydra_pmi_proxy} opt/site/bin && cp /bin/{sh,printenv,cat,timeout} usr/bin
ldd opt/site/bin/* usr/bin/* | grep -oP '^\s.*?\K/\S+' | sort -u | xargs cp -L --parents -t .
mv "$(find usr -name libmpich.so.12)" opt/site/store && ln -s /opt/site/store/libmpich.so.12 opt/site/lib
cd .. && "$2" build --sandbox image bare
echo 'export LD_LIBRARY_PATH=/opt/site/lib PATH=/opt/site/bin:$PATH' >image/.singularity.d/env/90-environment.sh
chmod -R a+rX image
`

type image struct{ apptainer, path string }

func buildImage(t *testing.T) image {
	apptainer := mpitest.NeedProgram(t, mpitest.Tool("apptainer", "bin", "apptainer"))
	allowed := mpitest.Command("unshare", "--user", "true").Unprivileged().Run(t).Status == 0
	mpitest.Need(t, allowed, "this machine allows no user namespaces")
	solver := mpitest.MPICH4.Compile(t, program)
	built := mpitest.Command("bash", "-c", imageScript, "bash", solver, apptainer).Unprivileged().OK(t)
	if _, err := os.Stat("/opt/site"); err == nil {
		t.Fatal("/opt/site must exist only in the image")
	}
	return image{apptainer, filepath.Join(built.Dir, "image")}
}

// exec runs a command in the image, as a user who isn't root.
func (i image) exec(options []string, command ...string) mpitest.Cmd {
	return mpitest.Command(i.apptainer, "exec").Arg(options...).Arg(i.path).Arg(command...).Unprivileged()
}

// UCX's other ways to share memory don't cross user namespaces.
const transports = "UCX_TLS=self,sysv"

// rankEach gives each of two ranks a container, and so a user namespace, of its own.
func (i image) rankEach(t *testing.T, mode string) mpitest.Cmd {
	return mpitest.MPICH4.Mpirun(t, 2, i.exec(nil, "solver", mode).Args...).With(transports).Unprivileged()
}

// wholeJob starts the launcher in a container that shares no variable or process with the host, and
// only its working directory, by another name. The test can't tell these processes, so they time out.
func (i image) wholeJob(t *testing.T, mode string) mpitest.Cmd {
	dir := mpitest.Dir(t)
	options := []string{"--containall", "--env", `"` + transports + `"`, "--bind", dir + ":/mnt", "--pwd", "/mnt"}
	return i.exec(options, "timeout", "--foreground", "60", "mpiexec.hydra", "-n", "2", "solver", mode).In(dir)
}

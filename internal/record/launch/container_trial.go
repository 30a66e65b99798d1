package launch

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// trialTime allows for an image that is fetched or unpacked first, and ends before the relay gives up.
const trialTime = 2 * time.Minute

// valueOption matches the runtime's options whose value is the next word. If one is missing here, its
// value is taken for the image, and the trial fails. One too many would let the trial run the program.
var valueOption = regexp.MustCompile(`^(-[Ccefinpuw]*[BHSWo]|--(` +
	`add-caps|app|apply-cgroups|authfile|bind|blkio-weight|blkio-weight-device|cdi-dirs|cpu-shares|cpus|cpuset-cpus|cpuset-mems|` +
	`cwd|device|dns|docker-host|docker-password|docker-username|drop-caps|env|env-file|fusemount|home|hostname|memory|` +
	`memory-reservation|memory-swap|mount|netns-path|network|network-args|no-mount|overlay|pem-path|pids-limit|pwd|scratch|` +
	`security|shell|tmpdir|workdir))$`)

// notForTrial matches options that take a lock, start a server or share a container, and exec lacks --shell.
var notForTrial = regexp.MustCompile(`^(-o|--(overlay|fusemount|sharens|shell)(=.*)?)$`)

// splitAtImage takes the words after "exec" or its like, and returns the options that a trial repeats.
func splitAtImage(words []string) (options []string, image string) {
	for len(words) > 0 && strings.HasPrefix(words[0], "-") {
		length := 1
		if valueOption.MatchString(words[0]) {
			length = min(2, len(words))
		}
		if !notForTrial.MatchString(words[0]) {
			options = append(options, words[:length]...)
		}
		words = words[length:]
	}
	if len(words) == 0 {
		return options, ""
	}
	return options, words[0]
}

// tryBinds starts the container once with the binds and without its program. Whether they fail it, or
// are ignored, depends on the site's settings, the options, the image and the kernel.
func tryBinds(runtimeWords, options []string, image, binds string, env environment) error {
	ctx, cancel := context.WithTimeout(context.Background(), trialTime)
	defer cancel()
	check := fmt.Sprintf("test -r %s && test -r %s/%s", scriptInside, librariesInside, preloadName)
	argv := slices.Concat(runtimeWords, []string{"exec", "--bind", binds}, options, []string{image, "/bin/sh", "-c", check})
	trial := exec.CommandContext(ctx, argv[0], argv[1:]...)
	trial.Env, trial.WaitDelay = env, time.Second
	trial.Cancel = func() error { return trial.Process.Signal(syscall.SIGTERM) }
	trial.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	runtime.LockOSThread() // the child gets its signal when the thread that started it ends
	defer runtime.UnlockOSThread()
	output, err := trial.CombinedOutput()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	said := strings.TrimSpace(string(output))
	said = strings.Join(strings.Fields(said[strings.LastIndexByte(said, '\n')+1:]), " ")
	return fmt.Errorf("a trial with mpitrace's binds failed (%w): run 'mpitrace exec' inside it. The runtime said: %q", err, said)
}

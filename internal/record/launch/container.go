package launch

import (
	"crypto/rand"
	"crypto/sha256"
	_ "embed" // for the script
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mpitrace/internal/record/launch/child"
	"mpitrace/internal/record/porter"
	"mpitrace/shim/config"
)

//go:embed container.sh
var containerScript []byte

// Inside a container, these hide nothing of the image's. Its scripts are sourced in order of name.
const (
	librariesInside = "/.mpitrace"
	scriptInside    = "/.singularity.d/env/99-zz-mpitrace.sh"
)

// Contain runs Apptainer or Singularity in place of the one that a recorded job has started, which
// the preload has left. The container is given the two libraries and no more: its agents run outside.
func Contain(argv []string) {
	env := environment(child.JobEnvironment())
	if env.get("LD_PRELOAD") == "" {
		env = env.without("LD_PRELOAD")
	}
	// Our exec prefix needs bash, and names the library by its path outside.
	for _, name := range execPrefixVariables {
		theirs := withoutOurPrefix(env.get(name))
		if env = env.without(name); theirs != "" {
			env = env.with(name, theirs)
		}
	}
	if action, found := findAction(argv); found {
		binds, recording, err := prepareContainer(argv[:action], argv[action+1:], env)
		if err != nil {
			say(os.Stderr, "warning: the container runs untraced: %v", err)
		} else {
			argv = slices.Insert(argv, action+1, "--bind", binds)
			// The prefixes pass --cleanenv. Apptainer warns unless all three agree.
			for _, prefix := range []string{"", "APPTAINERENV_", "SINGULARITYENV_"} {
				env = env.with(prefix+config.Variable, recording.Encode())
			}
		}
	}
	child.Become(argv, env)
}

// findAction returns the place of the runtime's subcommand, if that runs a program in a new container.
func findAction(argv []string) (at int, found bool) {
	for at = 1; at < len(argv) && strings.HasPrefix(argv[at], "-"); at++ {
		if argv[at] == "-c" || argv[at] == "--config" {
			at++
		}
	}
	return at, at < len(argv) && slices.Contains([]string{"exec", "run", "shell", "test"}, argv[at])
}

// prepareContainer takes the words before and after "exec" or its like.
func prepareContainer(runtimeWords, words []string, env environment) (binds string, recording config.Recording, err error) {
	options, image := splitAtImage(words)
	if err := takesBinds(options, image, env); err != nil {
		return "", recording, err
	}
	if recording, err = config.Decode(env.get(config.Variable)); err != nil {
		return "", recording, err
	}
	libraries, err := Libraries(os.Stderr)
	if err != nil {
		return "", recording, err
	}
	preload, err := preloadPath(libraries, recording.Parts)
	if err != nil {
		return "", recording, err
	}
	script, err := saveContainerScript(recording.Parts)
	if err != nil {
		return "", recording, err
	}
	if libraries = filepath.Dir(preload); !canBind(libraries) {
		return "", recording, fmt.Errorf("%q can't be bound into it: install mpitrace in a folder without commas", libraries)
	}
	binds = fmt.Sprintf("%s:%s:ro,%s:%s:ro", libraries, librariesInside, script, scriptInside)
	if err := tryBinds(runtimeWords, options, image, binds, env); err != nil {
		return "", recording, err
	}
	recording.Porter, err = porter.Start(recording.Agent, child.RelayPID(), env.without("LD_PRELOAD").without("LD_AUDIT"))
	return binds, recording, err
}

var writableOption = regexp.MustCompile(`^(--writable(=true)?|-[a-zA-Z]*w[a-zA-Z]*)$`)

// takesBinds returns why a container must not even be tried with new mount points, if so.
func takesBinds(options []string, image string, env environment) error {
	switch {
	case image == "":
		return errors.New("its command names no image")
	case strings.HasPrefix(image, "instance://"):
		return errors.New("nothing can be bound into a running instance: name its image instead, or run 'mpitrace exec' inside it")
	case slices.ContainsFunc(options, writableOption.MatchString), env.get("APPTAINER_WRITABLE")+env.get("SINGULARITY_WRITABLE") != "":
		return errors.New("--writable leaves no place to bind mpitrace's libraries: use --writable-tmpfs or --overlay, or run 'mpitrace exec' inside it")
	}
	return nil
}

func canBind(path string) bool { return filepath.IsAbs(path) && !strings.ContainsAny(path, `,:"\`) }

// saveContainerScript returns the path of a copy of the script. Every rank comes here at once, and a
// file that is replaced can't be bound, so the first copy stays.
func saveContainerScript(partsDir string) (string, error) {
	name := fmt.Sprintf("%s%.8x.sh", linkPrefix, sha256.Sum256(containerScript))
	cache, _ := cacheDir()
	for _, dir := range []string{cache, partsDir} {
		if !canBind(dir) || os.MkdirAll(dir, 0o700) != nil {
			continue
		}
		path := filepath.Join(dir, name)
		if draft := fmt.Sprint(path, ".", rand.Text()); !exists(path) {
			if os.WriteFile(draft, containerScript, 0o600) == nil {
				_ = os.Link(draft, path)
			}
			_ = os.Remove(draft)
		}
		if exists(path) {
			return path, nil
		}
	}
	return "", errors.New("there is no place for the script that it needs: set XDG_CACHE_HOME to a folder that you can write to, without commas or colons")
}

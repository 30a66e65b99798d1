package process

import (
	"cmp"
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"
)

// userTimeout bounds the wait for a directory service, since ranks wait for their agent.
const userTimeout = 200 * time.Millisecond

// User returns the name of this process's user, or else the number.
var User = sync.OnceValue(func() string {
	found := make(chan string, 1)
	go func() {
		if u, err := user.Current(); err == nil {
			found <- u.Username
		}
		close(found)
	}()
	var name string
	select {
	case name = <-found:
	case <-time.After(userTimeout):
	}
	return cmp.Or(name, os.Getenv("SLURM_JOB_USER"), os.Getenv("USER"), strconv.Itoa(os.Getuid()))
})

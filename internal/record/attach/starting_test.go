package attach

import (
	"net"
	"os"
	"testing"
)

func TestALauncherWhoseSocketsAreHiddenWaitsForNoHost(t *testing.T) {
	launcher := &process{pid: os.Getpid(), name: "mpirun"}
	launcher.children = []*process{{pid: os.Getpid(), parent: launcher, args: []string{"ssh", "h2", "orted"}}}
	if s := lookAt(launcher); len(s.Shells) != 0 {
		t.Errorf("with no socket in sight: %+v", s)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if s := lookAt(launcher); len(s.Shells) != 1 {
		t.Errorf("with a listener: %+v", s)
	}
}

package launch

import "testing"

func TestOnlyAShellThatNeverHadItsConnectionIsAbsent(t *testing.T) {
	wait := &hostsWait{shells: map[int]bool{}, peers: map[string]bool{}}
	for _, look := range []struct {
		what   string
		shells []int
		peers  []string
		want   int
	}{
		{"both start", []int{1, 2}, nil, 2},
		{"one has joined", []int{1, 2}, []string{"a:1"}, 1},
		{"both have", []int{1, 2}, []string{"a:1", "b:1"}, 0},
		{"a daemon is done, and its shell lingers", []int{1, 2}, []string{"b:1"}, 0},
		{"a third is added", []int{2, 3}, []string{"b:1"}, 1},
	} {
		if got := wait.absent(look.shells, look.peers); got != look.want {
			t.Errorf("%s: %d are absent, want %d", look.what, got, look.want)
		}
	}
}

package launch

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mpitrace/trace"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openLog returns a job's write-only descriptor of a file with earlier text, and our view of it.
func openLog(t *testing.T, flags int) (*os.File, *jobOutput) {
	t.Helper()
	log, err := os.OpenFile(filepath.Join(t.TempDir(), "log"), os.O_WRONLY|os.O_CREATE|flags, 0o600)
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	fmt.Fprint(log, "from before\nthe launch\n")
	f, err := openOutputFile(fmt.Sprint("/proc/self/fd/", log.Fd()))
	must(t, err)
	t.Cleanup(func() { _ = f.file.Close() })
	return log, &jobOutput{files: []*outputFile{f}, own: ownLines{to: log}}
}

func TestTheTailOfAFile(t *testing.T) {
	for name, c := range map[string]struct {
		write func(log *os.File, own io.Writer) error
		want  string
	}{
		"nothing new": {func(*os.File, io.Writer) error { return nil }, ""},
		"truncated": {func(log *os.File, _ io.Writer) error {
			fmt.Fprintln(log, "lost")
			defer fmt.Fprintln(log, "new")
			return log.Truncate(0)
		}, "new\n"},
		"truncated and grown again": {func(log *os.File, _ io.Writer) error {
			defer fmt.Fprintln(log, "a line that is longer than all that was there")
			return log.Truncate(0)
		}, "a line that is longer than all that was there\n"},
		"rotated": {func(log *os.File, _ io.Writer) error {
			defer fmt.Fprintln(log, "still ours")
			if err := os.Rename(log.Name(), log.Name()+".1"); err != nil {
				return err
			}
			return os.WriteFile(log.Name(), []byte("what another job wrote in its place\n"), 0o600)
		}, "still ours\n"},
		"huge": {func(log *os.File, _ io.Writer) error {
			defer fmt.Fprintln(log, "the end")
			if err := log.Truncate(1 << 36); err != nil {
				return err
			}
			_, err := log.Seek(0, io.SeekEnd)
			return err
		}, "the end\n"},
		"for a terminal": {func(log *os.File, _ io.Writer) error {
			_, err := fmt.Fprint(log, "10%\r20%\r\n\n\x1b[1;31merror\x1b[0m\t\xff\xfe")
			return err
		}, "20%\nerror    ?\n"},
		"our own lines": {func(log *os.File, own io.Writer) error {
			fmt.Fprint(log, "step 1 ...")
			say(own, "no progress")
			fmt.Fprint(own, "\nHUNG  rank 0\n      waits\n")
			_, err := fmt.Fprint(log, "mpitrace: a rank's warning\ndone\n")
			return err
		}, "step 1 ...\ndone\n"},
	} {
		for _, flags := range []int{0, os.O_APPEND} {
			log, o := openLog(t, flags)
			must(t, c.write(log, &o.own))
			o.sample()
			if got := string(o.text(period{to: time.Now()}, trace.MaxOutput)); got != c.want {
				t.Errorf("%s, flags %#x: got %q, want %q", name, flags, got, c.want)
			}
		}
	}
}

func TestTwoFilesShareTheBound(t *testing.T) {
	long := strings.Repeat("a line of the file\n", 100_000)
	for _, c := range [][2]string{{long, long}, {long, ""}, {"", long}, {strings.Repeat("x", 1<<20), long}} {
		stdout, o := openLog(t, 0)
		stderr, other := openLog(t, 0)
		o.files = append(o.files, other.files...)
		fmt.Fprintln(stdout, c[0]+"last of stdout")
		fmt.Fprintln(stderr, c[1]+"last of stderr")
		o.sample()
		text := string(o.text(period{to: time.Now()}, trace.MaxOutput))
		if len(text) > trace.MaxOutput || len(text) < trace.MaxOutput-100 || !strings.Contains(text, "last of stdout\n") || !strings.HasSuffix(text, "last of stderr\n") {
			t.Errorf("of %d and %d bytes, %d are kept: %.80q", len(c[0]), len(c[1]), len(text), text)
		}
	}
}

func TestAJobGetsNoTextOfAnother(t *testing.T) {
	log, o := openLog(t, 0)
	f := o.files[0]
	start := f.sampled
	at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
	life := func(from, to int) period { return period{at(from), at(to)} }
	for second := range 8 {
		f.sample(at(second).Add(490 * time.Millisecond))
		fmt.Fprintln(log, second)
		f.sample(at(second).Add(500 * time.Millisecond))
	}
	for want, others := range map[string][]period{
		"0 1 2 3 4 5 6 7": nil,
		"2 3 4 5":         {life(0, 1), life(7, 8)},
		"2 3 4 5 6 7":     {life(0, 2)},
		"4 5 6 7":         {life(3, 4)},
		"0 1 2 3":         {life(4, 8)},
		"":                {life(0, 8)},
	} {
		text := o.text(life(2, 6).apartFrom(others, period{to: at(9)}), trace.MaxOutput)
		if got := strings.Join(strings.Fields(string(text)), " "); got != want {
			t.Errorf("got the lines %q, want %q", got, want)
		}
	}
}

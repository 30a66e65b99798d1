package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// Suffix ends the name of a file that the node exporter reads.
const Suffix = ".prom"

// Beside a textfile lie its totals, and the lock under which both are replaced.
const (
	totalsSuffix = ".totals"
	lockSuffix   = ".lock"

	largestTotals = 64 << 20 // some five million jobs
)

// Count adds jobs to the totals of a textfile, each once, and replaces the file. Any number of users
// who may write to its folder can do so at once. The context bounds the wait for them.
func Count(ctx context.Context, path string, jobs []Job) (*Totals, error) {
	totals, err := count(ctx, path, jobs)
	if errors.Is(err, syscall.EPERM) {
		err = fmt.Errorf("%w. A folder that users share for this must not be sticky", err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot update %s: %w", path, err)
	}
	return totals, nil
}

func count(ctx context.Context, path string, jobs []Job) (*Totals, error) {
	lock, err := takeLock(ctx, path+lockSuffix)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	totals, err := readTotals(path + totalsSuffix)
	if err != nil {
		return nil, err
	}
	totals.add(jobs, time.Now())
	data, err := cbor.Marshal(totals)
	if err != nil {
		return nil, err
	}
	// The totals are on the disk first, so that no crash can take back a figure that was scraped.
	if err := replace(path+totalsSuffix, data, (*os.File).Sync); err != nil {
		return nil, err
	}
	return totals, replace(path, text(totals.counters()), nil)
}

// In a shared folder, a name may be another user's link or FIFO.
const wary = syscall.O_NOFOLLOW | syscall.O_NONBLOCK

func takeLock(ctx context.Context, path string) (*os.File, error) {
	lock, err := os.OpenFile(path, os.O_RDWR|wary, 0) // NFS locks only what is open for writing
	if errors.Is(err, fs.ErrNotExist) {
		if err = makeLock(path); err == nil || errors.Is(err, fs.ErrExist) {
			lock, err = os.OpenFile(path, os.O_RDWR|wary, 0)
		}
	}
	if err != nil {
		return nil, err
	}
	for {
		if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return lock, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil {
			_ = lock.Close()
			return nil, fmt.Errorf("%s can't be locked, or another process holds it: %w", path, err)
		}
		time.Sleep(rand.N(10 * time.Millisecond))
	}
}

// makeLock gives the lock to just those who may write to the folder, whatever the umask.
func makeLock(path string) error {
	folder, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	writers := folder.Mode()&0o022 | 0o200
	name, err := draft(path, nil, writers|writers<<1, func(f *os.File) error {
		owner := folder.Sys().(*syscall.Stat_t)
		if f.Chown(int(owner.Uid), int(owner.Gid)) != nil { // only root may give it away
			_ = f.Chown(-1, int(owner.Gid))
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer os.Remove(name)
	return os.Link(name, path)
}

// readTotals never starts anew over damage, which would count a whole spool again.
func readTotals(path string) (*Totals, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|wary, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return newTotals(time.Now()), nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	damaged := fmt.Errorf("%s is damaged. Restore it, or remove it to count from zero", path)
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > largestTotals {
		return nil, damaged
	}
	data, err := io.ReadAll(io.LimitReader(f, largestTotals))
	if err != nil {
		return nil, err
	}
	decoder, err := cbor.DecOptions{MaxMapPairs: largestTotals / 8}.DecMode()
	if err != nil {
		return nil, err
	}
	totals := new(Totals)
	if decoder.Unmarshal(data, totals) != nil || totals.Sums == nil || totals.Seen == nil {
		return nil, damaged
	}
	for _, sum := range totals.Sums {
		if plausible(sum, math.MaxFloat64) != sum {
			return nil, damaged
		}
	}
	return totals, nil
}

// replace makes a file that anybody can read, and that appears whole or not at all.
func replace(path string, data []byte, finish func(*os.File) error) error {
	name, err := draft(path, data, 0o644, finish)
	if err != nil {
		return err
	}
	if err = os.Rename(name, path); err != nil {
		_ = os.Remove(name)
	}
	return errors.Unwrap(err)
}

// draft writes a hidden file beside path. Its name does not end in Suffix, so it is never scraped.
func draft(path string, data []byte, mode fs.FileMode, finish func(*os.File) error) (name string, err error) {
	f, err := os.CreateTemp(filepath.Dir(path), ".mpitrace-*")
	if err != nil {
		return "", errors.Unwrap(err)
	}
	if _, err = f.Write(data); err == nil && finish != nil {
		err = finish(f)
	}
	if err = errors.Join(err, f.Chmod(mode), f.Close()); err != nil {
		_ = os.Remove(f.Name())
		return "", err
	}
	return f.Name(), nil
}

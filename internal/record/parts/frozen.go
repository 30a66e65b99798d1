package parts

import (
	"mpitrace/trace/layout"
)

// Frozen reports whether Freeze has set this part's state aside.
func (s *Store) Frozen() bool {
	root := s.folder.held()
	if root == nil {
		return false
	}
	_, err := root.Stat(layout.FrozenPrefix + layout.PulseFile)
	return err == nil
}

package words

import (
	"testing"
	"time"
)

func TestSpelling(t *testing.T) {
	var holed, even []int32
	for rank := range int32(1024) {
		if rank != 511 {
			holed = append(holed, rank)
		}
		even = append(even, 2*rank)
	}
	for _, c := range [][2]string{
		{Ranks(nil), "no rank"},
		{Ranks([]int32{3, 3}), "rank 3"},
		{Ranks([]int32{5, 1, 0, 2}), "ranks 0-2,5"},
		{Ranges(holed), "0-510,512-1023"},
		{Ranks(even), "1,024 ranks (0,2,4,6,8,10,12,14,16,18,...)"},
		{Size(150 << 20), "150 MiB"},
		{Size(-1), "an unknown size"},
		{Duration(2149 * time.Millisecond), "2.1s"},
		{Ordinal(1012), "1,012th"},
		{List([]string{"a", "b", "c", "d", "e", "f", "g"}), "a, b, c, d, e and 2 more"},
		{Shell("my run's.trace"), `'my run'\''s.trace'`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

package words

import "testing"

func TestContrastedFiguresDifferAsPrinted(t *testing.T) {
	pair := func(a, b string) string { return a + " | " + b }
	for _, c := range [][2]string{
		{pair(ContrastSizes(8196, 8192)), "8,196 bytes | 8,192 bytes"},
		{pair(ContrastSizes(16384, 8192)), "16 KiB | 8 KiB"},
		{pair(ContrastSizes(8192, 8192)), "8 KiB | 8 KiB"},
		{pair(ContrastSeconds(2.11, 2.14)), "2.11s | 2.14s"},
		{pair(ContrastSeconds(3725.1, 3725.3)), "1h2m5.1s | 1h2m5.3s"},
		{pair(ContrastSeconds(0.012, 2.14)), "12ms | 2.1s"},
		{pair(ContrastRates(108.2e6, 108.4e6)), "108.2 MB/s | 108.4 MB/s"},
		{pair(ContrastRates(108e6, 12e6)), "108 MB/s | 12 MB/s"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

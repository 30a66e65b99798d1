package tables

import "testing"

func TestTextStaysTextInASpreadsheet(t *testing.T) {
	for given, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "\t=1": "'\t=1", "\r=1": "'\r=1",
		"  =1": "'  =1", "a;=1;b;@c": "a;'=1;b;'@c", `a;"=1"`: `a;'"=1"`, "a\n=1": "a\n'=1", ";=": ";'=",
		"a=b-c": "a=b-c", "a; b;": "a; b;", "0-3,8": "0-3,8", " ": " ",
	} {
		if got := csvText(Text, text(given)); got != want {
			t.Errorf("%q became %q, want %q", given, got, want)
		}
	}
	if whole, real := csvText(Integer, integer(-5)), csvText(Number, number(-0.25)); whole != "-5" || real != "-0.25" {
		t.Errorf("negative numbers became %s and %s", whole, real)
	}
}

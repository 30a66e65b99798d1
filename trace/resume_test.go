package trace

import (
	"reflect"
	"testing"
)

// Each field of the book must have a value here, so a new one fails until Save keeps it.
func TestResumeRestoresEveryFieldOfTheBook(t *testing.T) {
	send, wildcard := transfer("MPI_Send", OpSend, 1, 7, 8), transfer("MPI_Recv", OpRecv, AnySource, 7, 8)
	failed := plain("MPI_Barrier")
	failed.Comm, failed.Result = send.Comm, 5
	saved := newTestRecorder()
	addAll(saved, send, wildcard, failed)
	saved.Skip(send, 3, 10, 5000)
	saved.SetSynchronised(false)
	saved.book.free(send.Comm)

	resumed := newTestRecorder()
	if _, err := resumed.Resume(saved.Save()); err != nil {
		t.Fatal(err)
	}
	for field, want := range reflect.ValueOf(saved.book).Elem().Fields() {
		if field.Name == "gap" || field.Name == "receivers" {
			continue // they hold nothing of the rank
		}
		got := reflect.ValueOf(resumed.book).Elem().FieldByName(field.Name)
		switch kind := want.Kind(); {
		case want.IsZero() || kind == reflect.Map && want.Len() == 0:
			t.Errorf("this test gives %s no value", field.Name)
		case kind == reflect.Map || kind == reflect.Slice:
			if got.Len() != want.Len() {
				t.Errorf("%s has %d elements, want %d", field.Name, got.Len(), want.Len())
			}
		case !got.Equal(want):
			t.Errorf("%s is %v, want %v", field.Name, got, want)
		}
	}
	shown := func(r *Recorder) string { return asJSON(t, []any{r.Ledger(), r.FailedCollectives()}) }
	if got, want := shown(resumed), shown(saved); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

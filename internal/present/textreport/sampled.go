package textreport

import (
	"fmt"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
)

// describeSampled says where samples found some ranks, and nothing of the time before.
func describeSampled(who string, place *report.Place) (state, details string) {
	n := len(place.Ranks)
	switch {
	case place.Activity == report.Unseen:
		return who + " gave no stack", place.Detail
	case place.Activity == report.Advancing && place.Call != "":
		return who + " " + words.Agree(n, "advances", "advance"), "last seen in " + place.Call + " " + Details(place)
	case place.Activity == report.Advancing:
		return who + " " + words.Agree(n, "advances", "advance"), "last seen " + Details(place)
	}
	return fmt.Sprintf("%s %s %s throughout %s of samples", who, words.Agree(n, "was", "were"), Where(place), words.Seconds(place.Seconds)), Details(place)
}

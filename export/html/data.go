package html

import (
	"time"

	"mpitrace/analyze"
	"mpitrace/export/internal/digest"
)

// These types are those of assets/data.js, which describes them.

type row struct {
	First    int32              `json:"first"`
	Label    string             `json:"label"`
	Host     string             `json:"host"`
	Start    time.Duration      `json:"start"`
	End      time.Duration      `json:"end"`
	Ending   string             `json:"ending,omitempty"`
	Culprit  bool               `json:"culprit,omitempty"`
	Outside  *outside           `json:"outside,omitempty"`
	Cells    []uint64           `json:"cells,omitempty"`
	Gaps     [][2]time.Duration `json:"gaps,omitempty"`
	Critical [][2]time.Duration `json:"critical,omitempty"`
}

type outside struct {
	Since time.Duration `json:"since"`
	Doing string        `json:"doing"`
}

type kind struct {
	Name     string      `json:"name"`
	Category int         `json:"category"`
	Site     int         `json:"site"`
	Facts    [][2]string `json:"facts"`
}

type call struct {
	Row     int           `json:"row"`
	Rank    int32         `json:"rank"`
	Thread  uint16        `json:"thread,omitempty"`
	Start   time.Duration `json:"start"`
	Length  time.Duration `json:"length"`
	Kind    int           `json:"kind"`
	Facts   [][2]string   `json:"facts,omitempty"`
	Bad     bool          `json:"bad,omitempty"`
	Polls   bool          `json:"polls,omitempty"`
	Senders []int         `json:"senders,omitempty"`

	id       digest.ID
	received []analyze.Message
}

type mark struct {
	At    time.Duration `json:"at"`
	Title string        `json:"title"`
	Facts [][2]string   `json:"facts"`
	Bad   bool          `json:"bad,omitempty"`
}

type rate struct {
	From time.Duration `json:"from"`
	To   time.Duration `json:"to"`
	Rate float64       `json:"rate"`
}

// Package output holds the writers that a command's output passes through.
package output

import (
	"strings"
	"unicode/utf8"
)

// Tail keeps the end of what is written to it.
type Tail struct {
	limit   int
	kept    []byte
	written int64
}

// NewTail keeps the last limit bytes.
func NewTail(limit int) *Tail { return &Tail{limit: limit} }

func (t *Tail) Write(data []byte) (int, error) {
	t.written += int64(len(data))
	// Sliding only at twice the limit keeps the cost of a byte constant.
	if len(t.kept) > 2*t.limit {
		t.kept = t.kept[:copy(t.kept, t.kept[len(t.kept)-t.limit:])]
	}
	t.kept = append(t.kept, data[max(0, len(data)-t.limit):]...)
	return len(data), nil
}

// Truncated tells whether more was written than is kept.
func (t *Tail) Truncated() bool { return t.written > int64(t.limit) }

// String gives what is kept as valid UTF-8, which Terraform requires.
func (t *Tail) String() string {
	kept := t.kept[max(0, len(t.kept)-t.limit):]
	for cut := 1; t.Truncated() && cut < utf8.UTFMax && len(kept) > 0 && !utf8.RuneStart(kept[0]); cut++ {
		kept = kept[1:]
	}
	return strings.ToValidUTF8(string(kept), "\uFFFD")
}

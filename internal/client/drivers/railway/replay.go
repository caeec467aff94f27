package railway

import (
	"bytes"
	"io"
)

// replay passes on one stream of a session that Railway plays from the start of what it
// retains at each attach. The command prints a marker first: seeing it proves that nothing
// before it was dropped, so what was already passed on can be skipped exactly.
type replay struct {
	marker string

	to        io.Writer
	head      []byte
	decided   bool
	marked    bool
	position  int64
	delivered int64
}

// restart begins an attach.
func (r *replay) restart(to io.Writer) {
	r.to, r.head, r.decided, r.marked, r.position = to, nil, false, false, 0
}

// whole tells whether this attach has shown the start of the stream.
func (r *replay) whole() bool { return r.marked }

// lost tells that this attach began past the start of the stream.
func (r *replay) lost() bool { return r.decided && !r.marked }

func (r *replay) Write(data []byte) (int, error) {
	size := len(data)
	if !r.decided {
		r.head = append(r.head, data...)
		if len(r.head) < len(r.marker) && bytes.HasPrefix([]byte(r.marker), r.head) {
			return size, nil
		}
		r.decided = true
		data, r.marked = bytes.CutPrefix(r.head, []byte(r.marker))
	}
	if !r.marked && r.delivered > 0 && r.position == 0 {
		return size, nil // There is no telling where this belongs.
	}
	skipped := min(r.delivered-r.position, int64(len(data)))
	r.position += int64(len(data))
	r.delivered = max(r.delivered, r.position)
	if skipped == int64(len(data)) {
		return size, nil
	}
	_, err := r.to.Write(data[skipped:])
	return size, err
}

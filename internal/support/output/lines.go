package output

import (
	"bytes"
	"strings"
)

const (
	// longestLine is where output with no line ends is cut.
	longestLine = 64 << 10
	// burstLines is the most lines of one write that are sent singly. Each message costs a
	// round trip, so a flood goes in blocks.
	burstLines = 100
)

// Lines turns a stream into messages of whole lines.
type Lines struct {
	send    func(string)
	pending []byte
}

// NewLines calls send with each message, as valid UTF-8. Flush it at the end of the stream.
func NewLines(send func(message string)) *Lines { return &Lines{send: send} }

func (l *Lines) Write(data []byte) (int, error) {
	l.pending = append(l.pending, data...)
	if end := bytes.LastIndexByte(data, '\n'); end >= 0 {
		end += len(l.pending) - len(data)
		l.emit(l.pending[:end])
		l.pending = l.pending[:copy(l.pending, l.pending[end+1:])]
	}
	if len(l.pending) >= longestLine {
		l.Flush()
	}
	return len(data), nil
}

// Flush sends an unfinished last line.
func (l *Lines) Flush() {
	if len(l.pending) > 0 {
		l.emit(l.pending)
		l.pending = l.pending[:0]
	}
}

func (l *Lines) emit(block []byte) {
	text := strings.ToValidUTF8(string(block), "\uFFFD")
	if strings.Count(text, "\n") >= burstLines {
		l.send(text)
		return
	}
	for line := range strings.SplitSeq(text, "\n") {
		l.send(strings.TrimSuffix(line, "\r"))
	}
}

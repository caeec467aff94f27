package output

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

const (
	maskText = "***"
	// shortestMaskedLine keeps a line such as "}" of a secret from being masked everywhere.
	shortestMaskedLine = 8
)

// pattern finds one form of a secret.
type pattern interface {
	size() int
	// index returns the offset of the first match in data, or -1.
	index(data []byte) int
	// partial returns the first offset from which data may start a match without finishing it, or len(data).
	partial(data []byte) int
}

type literal []byte

func (l literal) size() int             { return len(l) }
func (l literal) index(data []byte) int { return bytes.Index(data, l) }

func (l literal) partial(data []byte) int {
	start := max(0, len(data)-len(l)+1)
	for start < len(data) && !bytes.HasPrefix(l, data[start:]) {
		start++
	}
	return start
}

// forms returns the texts in which a shell prints a secret: without the space around it, line by line, and as "set -x" quotes it.
func forms(secret string) []string {
	secret = strings.TrimSpace(secret)
	if secret == "" {
		return nil
	}
	all := []string{secret, strings.ReplaceAll(secret, `'`, `'\''`)}
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= shortestMaskedLine {
			all = append(all, line)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Masker replaces secrets in a stream, wherever its writes divide them and however they overlap.
type Masker struct {
	to       io.Writer
	patterns []pattern
	// held is the end of the stream that may yet become a secret. Its first covered bytes
	// belong to a mask that is already written.
	held    []byte
	covered int
}

// NewMasker writes to another writer. Flush it at the end of the stream.
func NewMasker(to io.Writer, secrets []string) *Masker {
	masker := &Masker{to: to}
	masker.Add(secrets)
	return masker
}

// Add masks more secrets from now on.
func (m *Masker) Add(secrets []string) {
	for _, secret := range secrets {
		for _, form := range forms(secret) {
			m.patterns = append(m.patterns, literal(form))
		}
	}
}

func (m *Masker) Write(data []byte) (int, error) {
	if len(m.patterns) == 0 {
		return m.to.Write(data)
	}
	m.held = append(m.held, data...)
	decided := len(m.held)
	for _, pattern := range m.patterns {
		decided = min(decided, pattern.partial(m.held))
	}
	return len(data), m.release(decided)
}

// Flush writes what was held back.
func (m *Masker) Flush() error { return m.release(len(m.held)) }

type span struct{ start, end int }

// release writes the held bytes before limit, masking each secret that starts there.
func (m *Masker) release(limit int) error {
	var found []span
	for _, pattern := range m.patterns {
		for from := 0; from < limit; {
			offset := pattern.index(m.held[from:])
			if offset < 0 || from+offset >= limit {
				break
			}
			found = append(found, span{from + offset, from + offset + pattern.size()})
			from += offset + 1
		}
	}
	slices.SortFunc(found, func(a, b span) int { return a.start - b.start })

	var masked []byte
	done := m.covered
	for _, secret := range found {
		if secret.start >= done {
			masked = append(append(masked, m.held[done:secret.start]...), maskText...)
		}
		done = max(done, secret.end)
	}
	if rest := m.held[min(done, limit):limit]; masked == nil {
		masked = rest
	} else {
		masked = append(masked, rest...)
	}
	var err error
	if len(masked) > 0 {
		_, err = m.to.Write(masked)
	}
	m.covered = max(0, done-limit)
	m.held = m.held[:copy(m.held, m.held[limit:])]
	return err
}

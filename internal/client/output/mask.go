package output

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

const maskText = "***"

// Masker replaces secrets in a stream, wherever its writes divide them and however they overlap.
type Masker struct {
	to      io.Writer
	secrets [][]byte
	// held is the end of the stream that may yet become a secret. Its first covered bytes
	// belong to a mask that is already written.
	held    []byte
	covered int
}

// NewMasker writes to another writer. Flush it at the end of the stream.
func NewMasker(to io.Writer, secrets []string) *Masker {
	masker := &Masker{to: to}
	for _, secret := range secrets {
		// A shell drops the space around a value, such as the newline that ends a token's file.
		if secret = strings.TrimSpace(secret); secret != "" {
			masker.secrets = append(masker.secrets, []byte(secret))
		}
	}
	return masker
}

// Mask replaces the secrets in a whole text.
func Mask(text string, secrets []string) string {
	var masked strings.Builder
	masker := NewMasker(&masked, secrets)
	_, _ = masker.Write([]byte(text))
	_ = masker.Flush()
	return masked.String()
}

func (m *Masker) Write(data []byte) (int, error) {
	if len(m.secrets) == 0 {
		return m.to.Write(data)
	}
	m.held = append(m.held, data...)
	return len(data), m.release(m.undecided())
}

// Flush writes what was held back.
func (m *Masker) Flush() error { return m.release(len(m.held)) }

// undecided gives the first offset from which the held bytes start a secret without finishing it.
func (m *Masker) undecided() int {
	first := len(m.held)
	for _, secret := range m.secrets {
		for start := max(0, len(m.held)-len(secret)+1); start < first; start++ {
			if bytes.HasPrefix(secret, m.held[start:]) {
				first = start
			}
		}
	}
	return first
}

type span struct{ start, end int }

// release writes the held bytes before limit, masking each secret that starts there.
func (m *Masker) release(limit int) error {
	var found []span
	for _, secret := range m.secrets {
		for from := 0; from < limit; {
			offset := bytes.Index(m.held[from:], secret)
			if offset < 0 || from+offset >= limit {
				break
			}
			found = append(found, span{from + offset, from + offset + len(secret)})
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
	masked = append(masked, m.held[min(done, limit):limit]...)
	m.covered = max(0, done-limit)
	m.held = m.held[:copy(m.held, m.held[limit:])]
	if len(masked) == 0 {
		return nil
	}
	_, err := m.to.Write(masked)
	return err
}

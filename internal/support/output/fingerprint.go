package output

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

const (
	fingerprintFormat = "%d %t %d %s %x"
	// rollingBase is that of a Rabin-Karp hash, whose top bits pick the offsets worth a full hash.
	rollingBase = 16777619
	tagShift    = 20
	// untagged is the tag of a fingerprint for which every offset is hashed.
	untagged = -1
	// longestSecret is above what Linux takes for one variable.
	longestSecret = 1 << 20
)

// fingerprint recognises a text without holding it: by its length and a salted SHA-256 hash.
type fingerprint struct {
	length    int
	multiline bool
	tag       int
	salt      string
	sum       []byte
}

// Fingerprints returns lines that let a Masker find secrets, and that can be kept where the secrets cannot.
// The salt is one word, such as the sandbox's ID.
func Fingerprints(salt string, secrets []string) (lines []string) {
	for _, secret := range secrets {
		for _, form := range forms(secret) {
			tag := rollingHash([]byte(form)) >> tagShift
			sum := sha256.Sum256([]byte(salt + form))
			lines = append(lines, fmt.Sprintf(fingerprintFormat, len(form), strings.Contains(form, "\n"), tag, salt, sum))
		}
	}
	return lines
}

// AddFingerprints masks what Fingerprints described. It ignores other lines, and repeated ones.
func (m *Masker) AddFingerprints(lines []string) {
	for _, line := range slices.Compact(slices.Sorted(slices.Values(lines))) {
		var f fingerprint
		_, err := fmt.Sscanf(line, fingerprintFormat, &f.length, &f.multiline, &f.tag, &f.salt, &f.sum)
		if err == nil && f.length > 0 && f.length <= longestSecret {
			m.patterns = append(m.patterns, f)
		}
	}
}

func rollingHash(data []byte) (hash uint32) {
	for _, next := range data {
		hash = (hash + uint32(next)) * rollingBase
	}
	return hash
}

func (f fingerprint) size() int { return f.length }

func (f fingerprint) index(data []byte) int {
	if len(data) < f.length {
		return -1
	}
	firstWeight := uint32(1)
	for range f.length {
		firstWeight *= rollingBase
	}
	salted := []byte(f.salt)
	for start, hash := 0, rollingHash(data[:f.length]); ; start++ {
		end := start + f.length
		if f.tag == untagged || int(hash>>tagShift) == f.tag {
			salted = append(salted[:len(f.salt)], data[start:end]...)
			if sum := sha256.Sum256(salted); bytes.Equal(sum[:], f.sum) {
				return start
			}
		}
		if end == len(data) {
			return -1
		}
		hash = (hash - uint32(data[start])*firstWeight + uint32(data[end])) * rollingBase
	}
}

// partial cannot test a prefix, so it holds back all that could be one.
func (f fingerprint) partial(data []byte) int {
	start := max(0, len(data)-f.length+1)
	if !f.multiline {
		start += bytes.LastIndexByte(data[start:], '\n') + 1
	}
	return start
}

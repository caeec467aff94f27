// Package quantity reads and writes the durations and sizes that people type.
package quantity

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Forever is the duration that "none" stands for.
const Forever = time.Duration(math.MaxInt64)

// ParseDuration reads a duration of at least a second, such as "90s" or "1H30M".
func ParseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return 0, fmt.Errorf(`%q is not a duration: write a number and a unit (s, m or h), such as "90s", "1h30m" or "48h"`, text)
	}
	if duration < time.Second {
		return 0, fmt.Errorf(`%q is too short: the least is "1s"`, text)
	}
	return duration, nil
}

// ParseTTL reads a duration, or "none" as Forever.
func ParseTTL(text string) (time.Duration, error) {
	if strings.EqualFold(strings.TrimSpace(text), "none") {
		return Forever, nil
	}
	duration, err := ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf(`%w; for no deadline write "none"`, err)
	}
	return duration, nil
}

// FormatDuration writes a duration in the largest single unit that holds it, rounded up to a second.
func FormatDuration(duration time.Duration) string {
	switch {
	case duration == Forever:
		return "none"
	case duration%time.Hour == 0:
		return fmt.Sprintf("%dh", duration/time.Hour)
	case duration%time.Minute == 0:
		return fmt.Sprintf("%dm", duration/time.Minute)
	}
	return fmt.Sprintf("%.0fs", math.Ceil(duration.Seconds()))
}

// A unit is required and a comma is refused: "512" and "1,5GB" have no safe reading.
var sizeSyntax = regexp.MustCompile(`(?i)^\d+(\.\d+)? ?([kmgt]i?b?|b)$`)

// ParseSize reads a size in bytes. "Mi" and "MiB" are binary; "M" and "MB" are decimal.
func ParseSize(text string) (int64, error) {
	trimmed := strings.TrimSpace(text)
	bytes, err := humanize.ParseBytes(trimmed)
	if err != nil || !sizeSyntax.MatchString(trimmed) || bytes == 0 || bytes > math.MaxInt64 {
		return 0, fmt.Errorf(`%q is not a size: write a positive number and a unit, such as "512Mi", "4Gi" or "4GB"`, text)
	}
	return int64(bytes), nil
}

// FormatSize writes a size in the largest binary unit that holds it exactly.
func FormatSize(bytes int64) string {
	unit := "B"
	for _, larger := range []string{"Ki", "Mi", "Gi", "Ti"} {
		if bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, larger
	}
	return fmt.Sprint(bytes, unit)
}

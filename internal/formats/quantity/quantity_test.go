package quantity_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terraform-provider-sandbox/internal/formats/quantity"
)

func TestParseTTL(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1H30M": 90 * time.Minute, " 1.5h ": 90 * time.Minute, "None": quantity.Forever,
	} {
		got, err := quantity.ParseTTL(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "0", "0s", "60", "-1h", "2d", "5ms", "1 hour", "9999999h"} {
		_, err := quantity.ParseTTL(text)
		require.Error(t, err, text)
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{"512Mi": 512 << 20, "4gib": 4 << 30, "4GB": 4e9, "1.5 G": 1.5e9} {
		got, err := quantity.ParseSize(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "512", "1,5GB", "-1Gi", "0Mi", "lots", "99999999999Ti"} {
		_, err := quantity.ParseSize(text)
		require.Error(t, err, text)
	}
}

func TestFormattedQuantitiesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		duration := time.Duration(rapid.IntRange(1, 1e8).Draw(t, "seconds")) * time.Second
		gotDuration, err := quantity.ParseTTL(quantity.FormatDuration(duration))
		require.NoError(t, err)
		require.Equal(t, duration, gotDuration)

		size := rapid.Int64Range(1, 1<<20).Draw(t, "count") << rapid.IntRange(0, 30).Draw(t, "shift")
		gotSize, err := quantity.ParseSize(quantity.FormatSize(size))
		require.NoError(t, err)
		require.Equal(t, size, gotSize)
	})
}

func FuzzParse(f *testing.F) {
	f.Add("1h30m")
	f.Add("1.5Gi")
	f.Fuzz(func(t *testing.T, text string) {
		if duration, err := quantity.ParseTTL(text); err == nil {
			require.GreaterOrEqual(t, duration, time.Second)
		}
		if size, err := quantity.ParseSize(text); err == nil {
			require.Positive(t, size)
		}
	})
}

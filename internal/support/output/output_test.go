package output_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terraform-provider-sandbox/internal/support/output"
)

func mask(text string, secrets []string) string {
	var masked strings.Builder
	masker := output.NewMasker(&masked, secrets)
	_, _ = masker.Write([]byte(text))
	_ = masker.Flush()
	return masked.String()
}

func FuzzFingerprints(f *testing.F) {
	f.Add(output.Fingerprints("salt", []string{"token"})[0], "a token")
	f.Fuzz(func(t *testing.T, line, text string) {
		var masked strings.Builder
		masker := output.NewMasker(&masked, nil)
		masker.AddFingerprints([]string{line})
		_, err := masker.Write([]byte(text))
		require.NoError(t, errors.Join(err, masker.Flush()))
		require.True(t, masked.String() == text || strings.Contains(masked.String(), "***"))
	})
}

func TestMask(t *testing.T) {
	require.Equal(t, "+ : '***' *** *** }", mask(`+ : 'it'\''s' first line second line }`, []string{"it's", "first line\nsecond line\n}"}))
	require.Equal(t, "a *** b *** ***", mask("a token b tokenizer x\ny", []string{"token\n", "kenizer", "x\ny", ""}))
	require.Equal(t, "ends in tok", mask("ends in tok", []string{"token"}))
}

func TestMaskingDoesNotDependOnHowWritesAreDivided(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringMatching(`[ab]([ab\n]{0,2}[ab])?`), 1, 3).Draw(t, "secrets")
		writes := rapid.SliceOf(rapid.StringMatching(`[abc\n]{0,5}`)).Draw(t, "writes")
		var masked strings.Builder
		masker := output.NewMasker(&masked, secrets)
		if rapid.Bool().Draw(t, "by fingerprint") {
			masker = output.NewMasker(&masked, nil)
			masker.AddFingerprints(output.Fingerprints("salt", secrets))
		}
		for _, write := range writes {
			_, err := masker.Write([]byte(write))
			require.NoError(t, err)
		}
		require.NoError(t, masker.Flush())
		whole := strings.Join(writes, "")
		require.Equal(t, mask(whole, secrets), masked.String())
		require.Equal(t, strings.Count(whole, "c"), strings.Count(masked.String(), "c"))
		for _, secret := range secrets {
			require.NotContains(t, masked.String(), secret)
		}
	})
}

func TestTailKeepsTheEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit, writes := rapid.IntRange(1, 20).Draw(t, "limit"), rapid.SliceOf(rapid.StringMatching(`[a-z]{0,30}`)).Draw(t, "writes")
		tail := output.NewTail(limit)
		for _, write := range writes {
			_, _ = tail.Write([]byte(write))
		}
		whole := strings.Join(writes, "")
		require.Equal(t, whole[max(0, len(whole)-limit):], tail.String())
		require.Equal(t, len(whole) > limit, tail.Truncated())
	})
	tail := output.NewTail(5)
	_, _ = tail.Write([]byte("日本\xff"))
	require.Equal(t, "本\uFFFD", tail.String())
}

func TestLines(t *testing.T) {
	var messages []string
	lines := output.NewLines(func(message string) { messages = append(messages, message) })
	for _, write := range []string{"o", "ne\r\n\ntw", "o\nthree"} {
		_, _ = lines.Write([]byte(write))
	}
	lines.Flush()
	require.Equal(t, []string{"one", "", "two", "three"}, messages)
}

func TestLogLosesNothingForAFollowerAndSaysWhatALateOneMissed(t *testing.T) {
	log := output.NewLog(1000)
	follower := log.Follow()
	go func() {
		for range 5000 {
			log.Append(false, []byte("x"))
		}
		log.Close()
	}()
	count := 0
	require.NoError(t, follower.Copy(t.Context(), func(chunk output.Chunk) error {
		require.Equal(t, count, chunk.Index)
		count++
		return nil
	}))
	require.Equal(t, 5000, count)
	require.False(t, follower.Missed)
	require.True(t, log.Follow().Missed)
}

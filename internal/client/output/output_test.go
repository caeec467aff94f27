package output_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terraform-provider-sandbox/internal/client/output"
)

func TestMask(t *testing.T) {
	require.Equal(t, "a *** b *** ***", output.Mask("a token b tokenizer x\ny", []string{"token\n", "kenizer", "x\ny", ""}))
	require.Equal(t, "ends in tok", output.Mask("ends in tok", []string{"token"}))
}

func TestMaskingDoesNotDependOnHowWritesAreDivided(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringMatching(`[ab]{1,4}`), 1, 3).Draw(t, "secrets")
		writes := rapid.SliceOf(rapid.StringMatching(`[abc]{0,5}`)).Draw(t, "writes")
		var masked strings.Builder
		masker := output.NewMasker(&masked, secrets)
		for _, write := range writes {
			_, err := masker.Write([]byte(write))
			require.NoError(t, err)
		}
		require.NoError(t, masker.Flush())
		whole := strings.Join(writes, "")
		require.Equal(t, output.Mask(whole, secrets), masked.String())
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

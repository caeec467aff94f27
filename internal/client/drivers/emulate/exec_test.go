package emulate

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzPieces(f *testing.F) {
	f.Add([]byte("out"), []byte(".\n"), 3)
	f.Fuzz(func(t *testing.T, first, second []byte, cut int) {
		printed := base64.StdEncoding.EncodeToString(first) + "\n.\n" + base64.StdEncoding.EncodeToString(second) + "\n.\n"
		pieces, err := decodePieces(printed, 2)
		require.NoError(t, err)
		require.Equal(t, []string{string(first), string(second)}, []string{string(pieces[0]), string(pieces[1])})
		if cut >= 0 && cut < len(printed) {
			_, err = decodePieces(printed[:cut], 2)
			require.Error(t, err, "an answer that was cut short")
		}
		_, _ = decodePieces(string(first), 1)
	})
}

package railway

import (
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func FuzzFrames(f *testing.F) {
	f.Add([]byte(`{"type":"exit","data":{"exit_code":"0"}}`))
	f.Add([]byte("\x00\x01\x00\x02\x00\x00\x00\x00\x00\x00\x00\x01x"))
	f.Fuzz(func(t *testing.T, message []byte) {
		for _, kind := range []websocket.MessageType{websocket.MessageText, websocket.MessageBinary} {
			if event := decodeExec(kind, message); event.Data.ExitCode != nil {
				require.Regexp(t, `:\s*-?\d`, string(message), "only a number is an exit code")
			}
			if _, _, payload, _ := decodeFile(kind, message); len(payload) > 0 {
				require.Len(t, payload, len(message)-headerSize)
			}
		}
	})
}

func TestReplaysDeliverEachByteOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[y\[m\]]{0,30}`).Draw(t, "output")
		stream := "[m]" + text
		var delivered strings.Builder
		r := replay{marker: "[m]"}
		for _, cut := range append(rapid.SliceOf(rapid.IntRange(0, len(stream))).Draw(t, "drops"), len(stream)) {
			r.restart(&delivered)
			for rest := stream[:cut]; rest != ""; {
				size := rapid.IntRange(1, len(rest)).Draw(t, "frame")
				_, _ = r.Write([]byte(rest[:size]))
				rest = rest[size:]
			}
		}
		require.True(t, r.whole())
		require.Equal(t, text, delivered.String())
	})
}

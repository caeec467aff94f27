package wire_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wire"
)

// tape is a connection that records what is sent, and plays it back.
type tape struct {
	net.Conn
	recorded bytes.Buffer
}

func (t *tape) Read(into []byte) (int, error)  { return t.recorded.Read(into) }
func (t *tape) Write(data []byte) (int, error) { return t.recorded.Write(data) }

func TestErrorsKeepTheirKindAndAttribute(t *testing.T) {
	conn := wire.NewConn(&tape{})
	conn.Fail(driver.WithAttribute("fork_of", fmt.Errorf("x: %w", driver.ErrNotRunning)))
	_, err := wire.Get[struct{}](conn)
	require.ErrorIs(t, err, driver.ErrNotRunning)
	var tied *driver.AttributeError
	require.ErrorAs(t, err, &tied)
	require.Equal(t, "fork_of", tied.Attribute)
}

func FuzzBody(f *testing.F) {
	f.Add([]byte("D\x00\x00\x00\x02hiZ\x00\x00\x00\x00"), uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, cut uint8) {
		hostile := &tape{}
		hostile.recorded.Write(data)
		body, _ := io.ReadAll(wire.NewConn(hostile).Body())
		require.LessOrEqual(t, len(body), len(data))

		honest := &tape{}
		require.NoError(t, wire.NewConn(honest).SendAll(bytes.NewReader(data)))
		honest.recorded.Truncate(max(0, honest.recorded.Len()-int(cut)))
		body, err := io.ReadAll(wire.NewConn(honest).Body())
		if cut > 0 {
			require.ErrorIs(t, err, wire.ErrBroken, "a stream that is cut never reads as whole")
		} else {
			require.Equal(t, string(data), string(body))
		}
	})
}

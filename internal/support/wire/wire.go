// Package wire is the framing between the provider, the supervisor and each sandbox's agent.
// A connection carries one call. A frame is a kind, a 32-bit length and that many bytes.
//
// A provider can meet supervisors and agents that another version started, so kinds and the fields of
// messages may be added, but never changed. A server announces its capabilities in a Greeting, and
// refuses a request with a field that it does not know.
package wire

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"

	"terraform-provider-sandbox/internal/client/driver"
)

// Kind says what a frame holds.
type Kind byte

// The kinds of frame.
const (
	Message Kind = 'M' // JSON
	Failure Kind = 'F' // An error, which ends the call.
	Data    Kind = 'D'
	Stderr  Kind = 'E'
	End     Kind = 'Z' // The end of Data.
)

// maxFrame is above any message that validation lets through. An agent is not trusted with memory.
const maxFrame = 16 << 20

// Conn is one call. Sends may be concurrent; receives may not.
type Conn struct {
	socket  io.ReadWriteCloser
	reader  *bufio.Reader
	payload []byte
	sending sync.Mutex
}

// NewConn frames a connection.
func NewConn(socket io.ReadWriteCloser) *Conn {
	return &Conn{socket: socket, reader: bufio.NewReader(socket)}
}

// Close ends the call.
func (c *Conn) Close() error { return c.socket.Close() }

// Bind closes the connection when ctx ends. Call the result with the address of the call's error,
// which becomes ctx's cause if that is what broke the call.
func (c *Conn) Bind(ctx context.Context) (release func(*error)) {
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	return func(err *error) {
		if !stop() && *err != nil {
			*err = context.Cause(ctx)
		}
	}
}

// Send writes one frame.
func (c *Conn) Send(kind Kind, payload []byte) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	header := binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(len(payload)))
	if _, err := (&net.Buffers{header, payload}).WriteTo(c.socket); err != nil {
		return fmt.Errorf("%w: %w", ErrBroken, err)
	}
	return nil
}

// Next reads a frame, whose payload is valid until the next call. A Failure frame is returned as its error.
func (c *Conn) Next() (Kind, []byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(c.reader, header[:]); err != nil {
		return 0, nil, fmt.Errorf("%w: %s", ErrBroken, err.Error())
	}
	kind, size := Kind(header[0]), int(binary.BigEndian.Uint32(header[1:]))
	if size < 0 || size > maxFrame {
		return 0, nil, fmt.Errorf("%w: a frame of %d bytes is over the limit", ErrBroken, size)
	}
	c.payload = slices.Grow(c.payload[:0], size)[:size]
	if _, err := io.ReadFull(c.reader, c.payload); err != nil {
		return 0, nil, fmt.Errorf("%w: %s", ErrBroken, err.Error())
	}
	if kind == Failure {
		return kind, nil, decodeFailure(c.payload)
	}
	return kind, c.payload, nil
}

// AwaitClose returns when the peer ends the call.
func (c *Conn) AwaitClose() { _, _ = io.Copy(io.Discard, c.reader) }

// Put sends a message.
func Put[T any](conn *Conn, message T) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return conn.Send(Message, payload)
}

// Get receives a message.
func Get[T any](conn *Conn) (message T, err error) {
	payload, err := conn.nextMessage()
	if err != nil {
		return message, err
	}
	return message, json.Unmarshal(payload, &message)
}

// GetRequest is Get for a server: ignoring a field would silently give the caller less than it asked for.
func GetRequest[T any](conn *Conn) (message T, err error) {
	payload, err := conn.nextMessage()
	if err != nil {
		return message, err
	}
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&message); err != nil {
		return message, fmt.Errorf("%w (%w)", driver.ErrOutdated, err)
	}
	return message, nil
}

func (c *Conn) nextMessage() ([]byte, error) {
	kind, payload, err := c.Next()
	if err == nil && kind != Message {
		err = fmt.Errorf("%w: got a frame of kind %q in place of a message", ErrBroken, kind)
	}
	return payload, err
}

// Capability is something that not every version of a server can do.
type Capability string

// Greeting is what a server announces. That of the first release is empty.
type Greeting struct {
	Capabilities []Capability `json:"capabilities,omitempty"`
}

// Write sends a Data frame.
func (c *Conn) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, 256<<10) {
		if err := c.Send(Data, chunk); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// SendAll sends all that from holds as Data frames, and then End.
func (c *Conn) SendAll(from io.Reader) error {
	if _, err := io.CopyBuffer(c, from, make([]byte, 256<<10)); err != nil {
		return err
	}
	return c.Send(End, nil)
}

// Upload sends all that from holds and gets the reply, which says why if the peer stopped reading.
func Upload[Reply any](conn *Conn, from io.Reader) (reply Reply, err error) {
	if err := conn.SendAll(from); err != nil && !errors.Is(err, ErrBroken) {
		return reply, err
	}
	return Get[Reply](conn)
}

// Body reads Data frames up to End.
func (c *Conn) Body() io.Reader { return &body{conn: c} }

type body struct {
	conn   *Conn
	unread []byte
	err    error
}

func (b *body) Read(into []byte) (int, error) {
	for len(b.unread) == 0 {
		if b.err != nil {
			return 0, b.err
		}
		var kind Kind
		if kind, b.unread, b.err = b.conn.Next(); b.err == nil && kind != Data {
			b.unread, b.err = nil, io.EOF
		}
	}
	copied := copy(into, b.unread)
	b.unread = b.unread[copied:]
	return copied, nil
}

// Raw gives up framing for the rest of the call.
func (c *Conn) Raw() driver.Stream { return raw{c} }

type raw struct{ *Conn }

func (r raw) Read(into []byte) (int, error)  { return r.reader.Read(into) }
func (r raw) Write(data []byte) (int, error) { return r.socket.Write(data) }

func (r raw) CloseWrite() error {
	if stream, ok := r.socket.(driver.Stream); ok {
		return stream.CloseWrite()
	}
	return errors.ErrUnsupported
}

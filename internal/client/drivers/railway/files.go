package railway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"strings"

	"github.com/coder/websocket"

	"terraform-provider-sandbox/internal/client/driver"
)

const (
	headerSize = 12
	chunkSize  = 64 << 10
	// readRange keeps each read well within the 15 seconds after which Railway drops it.
	readRange = 2 << 20
)

// The kinds of binary frame.
const (
	readChunk = iota + 1
	lastReadChunk
	writeChunk
	lastWriteChunk
)

type fileData struct {
	Path    string `json:"path,omitempty"`
	Mode    int    `json:"mode,omitempty"`
	Size    *int   `json:"size,omitempty"`
	Offset  *int64 `json:"offset,omitempty"`
	Length  int    `json:"length,omitempty"`
	Message string `json:"message,omitempty"`
}

// fileSocket moves single files over Railway's file socket. Every request has the ID 1, since they take turns.
type fileSocket struct{ platform *Platform }

func (f fileSocket) dial(ctx context.Context, id string) (*websocket.Conn, error) {
	endpoint, _ := url.Parse(f.platform.config.ExecEndpoint)
	prefix, found := strings.CutSuffix(endpoint.Path, "/ws/exec")
	if !found {
		prefix = ""
	}
	endpoint.Path = prefix + "/ws/files"
	return f.platform.dial(ctx, endpoint.String(), tokenKey{id, "files:read files:write"})
}

// retry repeats an attempt that a dropped socket ended.
func (f fileSocket) retry(ctx context.Context, id string, attempt func(*websocket.Conn) error) error {
	defer f.platform.keepAlive(ctx, id)()
	for failures := 0; ; failures++ {
		socket, err := f.dial(ctx, id)
		if err != nil {
			return err
		}
		err = attempt(socket)
		_ = socket.CloseNow()
		if !errors.Is(err, errDropped) {
			return err
		}
		if stopped := cmp.Or(context.Cause(ctx), f.platform.requireRunning(ctx, id), backOff(ctx, failures)); stopped != nil ||
			failures == socketAttempts {
			return cmp.Or(stopped, err)
		}
	}
}

func dropped(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w (%w)", errDropped, err)
}

// decodeFile gives a text message's type, or a binary one's kind and payload.
func decodeFile(kind websocket.MessageType, message []byte) (reply string, chunkKind int, payload []byte, err error) {
	if kind == websocket.MessageBinary {
		if len(message) < headerSize || int64(binary.BigEndian.Uint32(message[8:])) != int64(len(message)-headerSize) {
			return "", 0, nil, errors.New("the file socket sent a malformed frame")
		}
		return "", int(binary.BigEndian.Uint16(message[2:])), message[headerSize:], nil
	}
	var text frame[fileData]
	if _ = json.Unmarshal(message, &text); text.Type != "error" {
		return text.Type, 0, nil, nil
	}
	if err = fmt.Errorf("the file socket answered: %s", text.Data.Message); strings.Contains(text.Data.Message, "connection lost") {
		err = dropped(err)
	}
	return "", 0, nil, err
}

func receiveFile(ctx context.Context, socket *websocket.Conn) (reply string, chunkKind int, payload []byte, err error) {
	kind, message, err := socket.Read(ctx)
	if err != nil {
		return "", 0, nil, dropped(err)
	}
	return decodeFile(kind, message)
}

func awaitReply(ctx context.Context, socket *websocket.Conn, want string) error {
	for {
		if reply, _, _, err := receiveFile(ctx, socket); err != nil || reply == want {
			return err
		}
	}
}

// Put starts again after a drop, if it still holds all that it has read.
func (f fileSocket) Put(ctx context.Context, id, path string, content io.Reader) error {
	head, err := io.ReadAll(io.LimitReader(content, 8<<20))
	if err != nil {
		return err
	}
	rest := &io.LimitedReader{R: content, N: math.MaxInt64}
	return f.retry(ctx, id, func(socket *websocket.Conn) error {
		if rest.N < math.MaxInt64 {
			return fmt.Errorf("%w: the socket dropped in the middle of a large upload", driver.ErrOutcomeUnknown)
		}
		return write(ctx, socket, path, io.MultiReader(bytes.NewReader(head), rest))
	})
}

func write(ctx context.Context, socket *websocket.Conn, path string, content io.Reader) error {
	if err := send(ctx, socket, frame[fileData]{
		Type: "write_start", ID: "1", Data: fileData{Path: path, Mode: 0o600, Size: new(0)},
	}); err != nil {
		return dropped(err)
	}
	if err := awaitReply(ctx, socket, "write_ready"); err != nil {
		return err
	}
	// Reading all along answers Railway's pings, and hears of a failure at once.
	stored := make(chan error, 1)
	go func() { stored <- awaitReply(ctx, socket, "ok") }()
	message := make([]byte, headerSize+chunkSize)
	for sequence, kind := uint32(0), uint16(writeChunk); kind == writeChunk && len(stored) == 0; sequence++ {
		size, err := io.ReadFull(content, message[headerSize:])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			kind = lastWriteChunk
		} else if err != nil {
			return err
		}
		binary.BigEndian.PutUint16(message, 1)
		binary.BigEndian.PutUint16(message[2:], kind)
		binary.BigEndian.PutUint32(message[4:], sequence)
		binary.BigEndian.PutUint32(message[8:], uint32(size))
		if socket.Write(ctx, websocket.MessageBinary, message[:headerSize+size]) != nil {
			break
		}
	}
	return <-stored
}

// Get goes on from where it was after a drop.
func (f fileSocket) Get(ctx context.Context, id, path string, to io.Writer) error {
	var offset int64
	return f.retry(ctx, id, func(socket *websocket.Conn) error {
		for {
			end := offset + readRange
			if err := send(ctx, socket, frame[fileData]{
				Type: "read", ID: "1", Data: fileData{Path: path, Offset: new(offset), Length: readRange},
			}); err != nil {
				return dropped(err)
			}
			for kind := 0; kind != lastReadChunk; {
				var payload []byte
				var err error
				if _, kind, payload, err = receiveFile(ctx, socket); err == nil {
					_, err = to.Write(payload)
				}
				if err != nil {
					return err
				}
				offset += int64(len(payload))
			}
			if offset < end {
				return nil
			}
		}
	})
}

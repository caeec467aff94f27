package railway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"
)

type fileRequest struct {
	Type string
	ID   string
	Data struct {
		Path, Old, New string
		Offset, Length int64
	}
}

func (s *Server) serveFiles(ctx context.Context, socket *peer) {
	socket.SetReadLimit(256_000)
	for {
		var request fileRequest
		_, payload, err := socket.Read(ctx)
		if err != nil || json.Unmarshal(payload, &request) != nil {
			return
		}
		reply, data, err := s.fileOperation(ctx, socket, request)
		if err != nil {
			reply, data = "error", object{"message": err.Error()}
		}
		if reply != "" {
			socket.sendText(ctx, object{"type": reply, "id": request.ID, "data": data})
		}
	}
}

func (s *Server) fileOperation(ctx context.Context, socket *peer, request fileRequest) (reply string, data object, err error) {
	box, target := socket.token.box.Sandbox, request.Data.Path
	shell := func(script string, args ...string) ([]byte, error) { return s.Shell(ctx, box, nil, script, args...) }
	const statFormat = `--printf '%s/%a/%Y/%F/%n\0'`
	switch request.Type {
	case "stat":
		printed, err := shell(`stat -L `+statFormat+` "$1"`, target)
		if err != nil {
			return "", nil, err
		}
		return "stat_result", fileEntries(printed)[0], nil
	case "ls":
		printed, err := shell(`find "$1" -mindepth 1 -maxdepth 1 -exec stat `+statFormat+` {} +`, target)
		return "ls_result", object{"entries": fileEntries(printed)}, err
	case "read":
		content, err := shell(`dd if="$1" iflag=skip_bytes,count_bytes bs=1M status=none skip=$2 count=$3`, target,
			strconv.FormatInt(request.Data.Offset, 10), strconv.FormatInt(cmp.Or(request.Data.Length, 1<<40), 10))
		if err == nil {
			sendChunks(ctx, socket, request.ID, content)
		}
		return "", nil, err
	}
	if !slices.Contains(socket.token.scopes, "files:write") {
		return "", nil, errors.New("permission denied")
	}
	switch request.Type {
	case "write_start":
		// It makes no parents, and ignores the mode.
		if _, err = shell(`touch "$1" && : > "$1"`, target); err == nil {
			socket.sendText(ctx, object{"type": "write_ready", "id": request.ID})
			_, err = s.Shell(ctx, box, &chunkReader{ctx: ctx, socket: socket}, `cat > "$1"`, target)
		}
	case "mkdir":
		_, err = shell(`mkdir -p "$1"`, target)
	case "rm":
		_, err = shell(`rm -d "$1"`, target)
	case "rename":
		_, err = shell(`mv "$1" "$2"`, request.Data.Old, request.Data.New)
	default:
		err = errors.New("unknown request")
	}
	return "ok", nil, err
}

func fileEntries(printed []byte) []object {
	entries := []object{}
	for line := range strings.FieldsFuncSeq(string(printed), func(r rune) bool { return r == 0 }) {
		parts := strings.SplitN(line, "/", 5)
		size, _ := strconv.ParseInt(parts[0], 10, 64)
		mode, _ := strconv.ParseInt(parts[1], 8, 64)
		modified, _ := strconv.ParseInt(parts[2], 10, 64)
		entries = append(entries, object{
			"name": path.Base(parts[4]), "size": size, "mode": mode, "isDir": parts[3] == "directory", "modTime": time.Unix(modified, 0).UTC(),
		})
	}
	return entries
}

type chunkHeader struct {
	ID, Kind         uint16
	Sequence, Length uint32
}

func sendChunks(ctx context.Context, socket *peer, id string, content []byte) {
	number, _ := strconv.ParseUint(id, 10, 16)
	for header := (chunkHeader{ID: uint16(number), Kind: 1}); header.Kind == 1; header.Sequence++ {
		if header.Length = uint32(min(len(content), 64<<10)); int(header.Length) == len(content) {
			header.Kind = 2
		}
		message, _ := binary.Append(nil, binary.BigEndian, header)
		if !socket.carry(int(header.Length)) || socket.Write(ctx, websocket.MessageBinary, append(message, content[:header.Length]...)) != nil {
			return
		}
		content = content[header.Length:]
	}
}

// chunkReader reads an upload, and closes the socket on a frame that breaks the rules.
type chunkReader struct {
	ctx      context.Context
	socket   *peer
	unread   bytes.Reader
	sequence uint32
	last     bool
}

func (r *chunkReader) Read(into []byte) (int, error) {
	for r.unread.Len() == 0 && !r.last {
		_, message, err := r.socket.Read(r.ctx)
		var header chunkHeader
		size, decodeErr := binary.Decode(message, binary.BigEndian, &header)
		if err != nil || decodeErr != nil || header.Kind != 3 && header.Kind != 4 || header.Sequence != r.sequence ||
			int(header.Length) != len(message)-size || header.Length > 64<<10 || !r.socket.carry(len(message)) {
			_ = r.socket.CloseNow()
			return 0, errors.New("the upload broke off")
		}
		r.sequence, r.last = r.sequence+1, header.Kind == 4
		r.unread.Reset(message[size:])
	}
	return r.unread.Read(into)
}

package emulate

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Printed is the result of a blocking exec.
type Printed struct {
	Stdout, Stderr string
	Code           int
}

// Exec is a platform's blocking exec: an argv in, text out, and nothing else. All that is built
// on it here is safe to send twice, so it may be retried.
type Exec func(ctx context.Context, id string, argv []string) (Printed, error)

func (e Exec) shell(ctx context.Context, id, script string, args ...string) (string, error) {
	printed, err := e(ctx, id, append([]string{"/bin/sh", "-c", script, "sh"}, args...))
	if err == nil && printed.Code != 0 {
		err = helperFailed(printed.Code, printed.Stderr)
	}
	return printed.Stdout, err
}

const (
	// argumentBytes is half of what Linux takes for one argument.
	argumentBytes = 64 << 10
	// putBytes fills four arguments, once it is base64.
	putBytes     = 3 * argumentBytes
	parallelPuts = 4
	// readBytes is the most of one file that an answer carries.
	readBytes = 1 << 20
)

// Put sends a file in pieces, as arguments.
func (e Exec) Put(ctx context.Context, id, path string, content io.Reader) error {
	const write = `file=$1 size=$2 index=$3; shift 3; umask 077; printf %s "$@" | base64 -d | ` +
		`dd of="$file" bs="$size" seek="$index" conv=notrunc`
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelPuts)
	for index := 0; ; index++ {
		piece, err := io.ReadAll(io.LimitReader(content, putBytes))
		if err != nil {
			return errors.Join(err, group.Wait())
		}
		args := []string{path, strconv.Itoa(putBytes), strconv.Itoa(index)}
		for argument := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, piece), argumentBytes) {
			args = append(args, string(argument))
		}
		group.Go(func() error {
			_, err := e.shell(ctx, id, write, args...)
			return err
		})
		if len(piece) < putBytes || ctx.Err() != nil {
			return group.Wait()
		}
	}
}

// pieceFunction defines "piece FILE OFFSET", which prints base64 and then a line of one dot.
var pieceFunction = fmt.Sprintf(`piece() { tail -c +$(($2 + 1)) "$1" | head -c %d | base64 && echo .; }`+"\n", readBytes)

// decodePieces refuses an answer that the platform has cut short.
func decodePieces(printed string, count int) ([][]byte, error) {
	encoded := strings.Split(printed, ".\n")
	if len(encoded) != count+1 {
		return nil, errors.New("the answer from the sandbox is incomplete: its image needs base64, head and tail")
	}
	pieces := make([][]byte, count)
	for index := range pieces {
		var err error
		if pieces[index], err = base64.StdEncoding.DecodeString(encoded[index]); err != nil {
			return nil, fmt.Errorf("the answer from the sandbox is garbled: %w", err)
		}
	}
	return pieces, nil
}

// Get fetches a file in pieces, as output.
func (e Exec) Get(ctx context.Context, id, path string, to io.Writer) error {
	for offset := 0; ; offset += readBytes {
		printed, err := e.shell(ctx, id, pieceFunction+`: <"$1" && piece "$1" "$2"`, path, strconv.Itoa(offset))
		if err != nil {
			return err
		}
		pieces, err := decodePieces(printed, 1)
		if err != nil {
			return err
		}
		if _, err := to.Write(pieces[0]); err != nil || len(pieces[0]) < readBytes {
			return err
		}
	}
}

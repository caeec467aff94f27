package docker

import (
	"context"
	"io"
	"net/url"
	"os"
	"strings"
)

// spool moves single files. Docker's own tar routes stop at 10,000 entries, so emulate.Transfers is built on these.
type spool struct{ platform *Platform }

// Put keeps a stream in a temporary file, so that it can be sent again. Text, which may be a secret, stays in memory.
func (s spool) Put(ctx context.Context, id, path string, content io.Reader) error {
	request := withQuery(putFile.at(id), url.Values{"path": {path}, "mode": {"600"}})
	request.Header.Set("Content-Type", "application/octet-stream")
	if text, inMemory := content.(*strings.Reader); inMemory {
		request.Upload = io.NewSectionReader(text, 0, text.Size())
	} else {
		file, err := os.CreateTemp("", "sandbox-upload")
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		defer file.Close()
		size, err := io.Copy(file, content)
		if err != nil {
			return err
		}
		request.Upload = io.NewSectionReader(file, 0, size)
	}
	_, err := s.platform.send(ctx, request)
	return inSandbox(id, err)
}

func (s spool) Get(ctx context.Context, id, path string, to io.Writer) error {
	request := withQuery(getFile.at(id), url.Values{"path": {path}})
	request.Download = to
	_, err := s.platform.send(ctx, request)
	return inSandbox(id, err)
}

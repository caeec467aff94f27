package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"terraform-provider-sandbox/internal/client/files"
)

// Download is a file or directory to fetch from a sandbox.
type Download struct {
	Path        string
	Destination string
}

func (c *Client) upload(ctx context.Context, id string, entries []files.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	err := Pipe(
		func(tar io.Writer) error { return files.WriteTar(tar, entries) },
		func(tar io.Reader) error { return c.platform.Upload(ctx, id, tar) })
	if err != nil {
		return Blame("file", fmt.Errorf("sending files: %w", err))
	}
	return nil
}

func (c *Client) download(ctx context.Context, id string, download Download) (skipped []string, err error) {
	err = Pipe(
		func(tar io.Writer) error { return c.platform.Download(ctx, id, download.Path, tar) },
		func(tar io.Reader) (err error) {
			skipped, err = files.Extract(tar, download.Destination)
			return err
		})
	if err != nil {
		return skipped, Blame("download", fmt.Errorf("downloading %s to %s: %w", download.Path, download.Destination, err))
	}
	return skipped, nil
}

// Pipe streams what produce writes to consume, and returns the error of the side that failed first.
func Pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	reader, writer := io.Pipe()
	failures := make(chan error, 2)
	produced := make(chan struct{})
	go func() {
		defer close(produced)
		buffered := bufio.NewWriterSize(writer, 256<<10)
		err := produce(buffered)
		if err == nil {
			err = buffered.Flush()
		}
		if err != nil {
			failures <- err
		}
		_ = writer.CloseWithError(err)
	}()
	err := consume(reader)
	if err == nil {
		_, err = io.Copy(io.Discard, reader) // A tar reader leaves the padding unread.
	}
	failures <- err
	_ = reader.CloseWithError(errors.New("the reader stopped"))
	<-produced
	return <-failures
}

package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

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
	if err == nil {
		return nil
	}
	// Only the side that extracts can tell, and each says it in these words.
	if found := regexp.MustCompile(`cannot overwrite directory "/?(.*?)"`).FindStringSubmatch(err.Error()); found != nil {
		return Limit("file", "/%s is a directory in the sandbox, and a file cannot take its place: add the file's name to path", found[1])
	}
	return Blame("file", fmt.Errorf("sending files: %w", err))
}

func (c *Client) download(ctx context.Context, id string, download Download) (skipped []string, err error) {
	err = Pipe(
		func(tar io.Writer) error { return c.platform.Download(ctx, id, download.Path, tar) },
		func(tar io.Reader) (err error) {
			skipped, err = files.Extract(tar, download.Destination)
			return err
		})
	if err != nil {
		return skipped, fmt.Errorf("downloading %s from the sandbox to %s failed: %w", download.Path, download.Destination, err)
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

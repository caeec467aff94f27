package client

import (
	"context"
	"fmt"
	"io"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/files"
)

// Download is a file or directory to fetch from a sandbox.
type Download struct {
	Path        string
	Destination string
}

// DownloadError is a download that failed. It hides its cause's type, which could read as the command's own failure.
type DownloadError struct {
	Download
	cause error
}

func (e *DownloadError) Error() string {
	return fmt.Sprintf("downloading %s from the sandbox to %s failed: %v", e.Path, e.Destination, e.cause)
}

func (c *Client) upload(ctx context.Context, id string, entries []driver.File) error {
	if len(entries) == 0 {
		return nil
	}
	transfers, err := implementation[driver.Transfers](c, driver.FeatureFiles)
	if err != nil {
		return err
	}
	err = files.Pipe(
		func(tar io.Writer) error { return files.WriteTar(tar, entries) },
		func(tar io.Reader) error { return transfers.Upload(ctx, id, tar) })
	if err != nil {
		return driver.WithAttribute("file", fmt.Errorf("sending files: %w", err))
	}
	return nil
}

func (c *Client) download(ctx context.Context, id string, download Download) (skipped []string, err error) {
	transfers, err := implementation[driver.Transfers](c, driver.FeatureFiles)
	if err != nil {
		return nil, err
	}
	err = files.Pipe(
		func(tar io.Writer) error { return transfers.Download(ctx, id, download.Path, tar) },
		func(tar io.Reader) (err error) {
			skipped, err = files.Extract(tar, download.Destination)
			return err
		})
	return skipped, err
}

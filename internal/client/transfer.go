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

// upload sends file blocks. If recorded is set, a manifest goes with them, for a later redeploy.
func (c *Client) upload(ctx context.Context, id string, entries []driver.File, recorded bool) error {
	if len(entries) == 0 {
		return nil
	}
	transfers, err := implementation[driver.Transfers](c, driver.FeatureFiles)
	if err != nil {
		return err
	}
	var upload *files.Upload
	if recorded {
		upload, err = files.NewChanges(ctx, entries, files.Manifest{Sandbox: id})
	} else {
		upload, err = files.NewUpload(ctx, entries)
	}
	if err == nil {
		defer upload.Close()
		err = files.Pipe(upload.WriteTar, func(tar io.Reader) error { return transfers.Upload(ctx, id, tar) })
	}
	return sendingFailed(err)
}

func sendingFailed(err error) error {
	if err == nil {
		return nil
	}
	return driver.WithAttribute("file", fmt.Errorf("sending files: %w", err))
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

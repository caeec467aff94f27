package emulate

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"terraform-provider-sandbox/internal/support/files"
)

// surveyScript reads paths that end in NUL. For each it prints a line of letters, and for each
// regular file, in the same order, a line with its mode and owner.
const surveyScript = `xargs -0 -n 200 /bin/sh -c 'for name; do
  shift
  kind=-
  [ ! -d "$name" ] || kind=${kind}d
  if [ -L "$name" ]; then kind=${kind}l; elif [ -f "$name" ]; then kind=${kind}f; set -- "$@" "$name"; fi
  echo "$kind"
done; [ $# = 0 ] || stat -c "%a %u %g" "$@"' sh`

// survey returns what the sandbox has at the path of each member of a tar.
func (t Transfers) survey(ctx context.Context, id string, archive io.Reader) ([]files.Existing, error) {
	var paths bytes.Buffer
	members := 0
	for reader := tar.NewReader(archive); ; members++ {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		paths.WriteString(path.Join("/", header.Name) + "\x00")
	}
	var printed strings.Builder
	if err := shell(ctx, t.Processes, id, &paths, &printed, surveyScript); err != nil {
		return nil, err
	}
	return parseSurvey(printed.String(), members)
}

func parseSurvey(printed string, members int) (found []files.Existing, _ error) {
	var undescribed []int
	for line := range strings.Lines(printed) {
		if strings.HasPrefix(line, "-") {
			existing := files.Existing{
				Directory: strings.Contains(line, "d"), Link: strings.Contains(line, "l"), Regular: strings.Contains(line, "f"),
			}
			if existing.Regular {
				undescribed = append(undescribed, len(found))
			}
			found = append(found, existing)
		} else if len(undescribed) > 0 {
			file := &found[undescribed[0]]
			if _, err := fmt.Sscanf(line, "%o %d %d", &file.Mode, &file.UID, &file.GID); err == nil {
				undescribed = undescribed[1:]
			}
		}
	}
	if len(found) != members || len(undescribed) > 0 {
		return nil, errors.New("the sandbox did not say which of the files exist: its image needs xargs and stat")
	}
	return found, nil
}

// adapt copies a tar, with each member as files.Overwriting wants it.
func adapt(to io.Writer, archive io.Reader, existing []files.Existing) error {
	reader, writer := tar.NewReader(archive), tar.NewWriter(to)
	for _, found := range existing {
		header, err := reader.Next()
		write := false
		if err == nil {
			write, err = files.Overwriting(header, found)
		}
		if write {
			header.Format = tar.FormatUnknown
			if err = writer.WriteHeader(header); err == nil {
				_, err = io.Copy(writer, reader)
			}
		}
		if err != nil {
			return err
		}
	}
	return writer.Close()
}

package emulate

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-sandbox/internal/support/files"
)

// surveyScript first prints a line for each owner in its arguments. Then it reads paths that end in NUL. For each
// it prints a line of letters, and for each regular file, in the same order, a line with its mode and owner.

const surveyScript = `for name; do
  name=${name:-$` + UserVariable + `}
  if [ -z "$name" ]; then echo; else account "$name" || exit; fi
done
xargs -0 -n 200 /bin/sh -c 'for name; do
  shift
  kind=-
  [ ! -d "$name" ] || kind=${kind}d
  if [ -L "$name" ]; then kind=${kind}l; elif [ -f "$name" ]; then kind=${kind}f; set -- "$@" "$name"; fi
  echo "$kind"
done; [ $# = 0 ] || stat -c "%a %u %g" "$@"' sh`

// survey is what a sandbox has of the owners and paths of a tar, parents included.
type survey struct {
	owners   map[string]owner
	existing map[string]files.Existing
	// originals are the files that adapt has found must be kept.
	originals []string
}

func (t Transfers) survey(ctx context.Context, id string, archive io.Reader) (found survey, err error) {
	paths, named := map[string]bool{"/": true}, map[string]bool{}
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return found, err
		}
		named[header.Uname] = true
		for name := path.Join("/", header.Name); !paths[name]; name = path.Dir(name) {
			paths[name] = true
		}
	}
	names, owners := slices.Collect(maps.Keys(paths)), slices.Collect(maps.Keys(named))
	// The working directory comes first, since it is the sandbox user's whoever owns the files in it.
	script := accountFunction + "(" + chooseAccount("") + enterWorkdir + ") || exit\n" + surveyScript
	var printed strings.Builder
	if err := shell(ctx, t.Processes, id, nulTerminated(names), &printed, script, owners...); err != nil {
		return found, err
	}
	if found.owners, err = parseOwners(printed.String(), owners); err != nil {
		return found, err
	}
	existing, err := parseSurvey(strings.SplitN(printed.String(), "\n", len(owners)+1)[len(owners)], len(names))
	found.existing = map[string]files.Existing{}
	for index, described := range existing {
		found.existing[names[index]] = described
	}
	return found, err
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

// adapt copies a tar, with each member as its owner and files.Overwriting want it.
func (s *survey) adapt(to io.Writer, archive io.Reader) error {
	reader, writer := tar.NewReader(archive), tar.NewWriter(to)
	made := map[string]bool{}
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return writer.Close()
		}
		if err != nil {
			return err
		}
		if owner := s.owners[header.Uname]; owner != nil {
			header.Uid, header.Gid, header.Uname = owner.uid, owner.gid, strconv.Itoa(owner.uid)
		}
		name := path.Join("/", header.Name)
		write, err := files.Overwriting(header, s.existing[name])
		if write {
			if files.HidesOriginal(header, s.existing[name]) {
				s.originals = append(s.originals, name)
			}
			header.Format = tar.FormatUnknown
			if err = errors.Join(s.addParents(writer, name, header, made), writer.WriteHeader(header)); err == nil {
				_, err = io.Copy(writer, reader)
			}
			made[name] = true
		}
		if err != nil {
			return err
		}
	}
}

// addParents adds the missing directories above a member, so that they get its owner.
func (s *survey) addParents(writer *tar.Writer, name string, member *tar.Header, made map[string]bool) error {
	parent := path.Dir(name)
	if made[parent] || s.existing[parent] != (files.Existing{}) {
		return nil
	}
	made[parent] = true
	return errors.Join(s.addParents(writer, parent, member, made), writer.WriteHeader(&tar.Header{
		Typeflag: tar.TypeDir, Name: parent[1:] + "/", Mode: 0o755, Uid: member.Uid, Gid: member.Gid, ModTime: member.ModTime,
	}))
}

package files

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
)

// Manifest records what a sandbox's file blocks have written, so that the next upload sends only the difference.
type Manifest struct {
	Sandbox string          `json:"sandbox"`
	Blocks  []manifestBlock `json:"blocks"`
	// Variables are the names of those that came with the files.
	Variables []string `json:"variables,omitempty"`
}

type manifestBlock struct {
	// Key is the same for blocks that send the same.
	Key string `json:"key"`
	// Paths are bytes, since a file's name need not be UTF-8. Each ends in NUL, and has one of Sums.
	Paths []byte   `json:"paths"`
	Sums  []string `json:"sums"`
}

// ReadManifest returns false for text that is not a manifest of this sandbox, as that in a copy of another's disk.
func ReadManifest(encoded []byte, sandbox string) (manifest Manifest, found bool) {
	if json.Unmarshal(encoded, &manifest) != nil || manifest.Sandbox != sandbox {
		return Manifest{Sandbox: sandbox}, false
	}
	return manifest, true
}

// members returns the block's paths and sums, with nothing to send them from.
func (b manifestBlock) members() (members []member) {
	paths := strings.Split(string(b.Paths), "\x00")
	for index, sum := range b.Sums[:min(len(b.Sums), len(paths)-1)] {
		members = append(members, member{path: paths[index], sum: sum})
	}
	return members
}

func newManifestBlock(key string, members []member) manifestBlock {
	block := manifestBlock{Key: key}
	for _, member := range members {
		block.Paths, block.Sums = append(append(block.Paths, member.path...), 0), append(block.Sums, member.sum)
	}
	return block
}

// NewChanges prepares to send what some file blocks add to a manifest, and then the new manifest.
// That keeps the variables. It reads no source whose block is as it was.
func NewChanges(ctx context.Context, entries []driver.File, previous Manifest) (*Upload, error) {
	upload := &Upload{}
	err := upload.compare(ctx, entries, previous, previous.Blocks)
	if err == nil && slices.ContainsFunc(upload.members, func(member member) bool { return member.entry == nil }) {
		// A block that is as it was has a path that another block used to overwrite.
		err = upload.compare(ctx, entries, previous, nil)
	}
	if err != nil {
		upload.Close()
		return nil, err
	}
	return upload, nil
}

func (u *Upload) compare(ctx context.Context, entries []driver.File, previous Manifest, reusable []manifestBlock) error {
	next := Manifest{Sandbox: previous.Sandbox, Variables: previous.Variables}
	var wanted []member
	for _, entry := range entries {
		key := driver.Recipe{Files: []driver.File{entry}}.ID()
		known := entry.Source == "" || entry.SourceHash != ""
		if index := slices.IndexFunc(reusable, func(block manifestBlock) bool { return block.Key == key }); known && index >= 0 {
			next.Blocks, wanted = append(next.Blocks, reusable[index]), append(wanted, reusable[index].members()...)
			continue
		}
		members, err := u.expand(ctx, entry, true)
		if err != nil {
			return err
		}
		next.Blocks, wanted = append(next.Blocks, newManifestBlock(key, members)), append(wanted, members...)
	}

	had, last := map[string]string{}, make(map[string]int, len(wanted))
	for _, block := range previous.Blocks {
		for _, member := range block.members() {
			had[member.path] = member.sum
		}
	}
	for index, member := range wanted {
		last[member.path] = index
	}
	u.members, u.removed = nil, nil
	for index, member := range wanted {
		if last[member.path] == index && had[member.path] != member.sum {
			if had[member.path] == "" {
				member.marks = cmp.Or(member.marks, markFirst)
			}
			u.members = append(u.members, member)
		}
	}
	for name, sum := range had {
		// What turns from a file into a directory, or back, has to go first.
		index, kept := last[name]
		if !strings.HasSuffix(sum, seedSuffix) && (!kept || isDirectorySum(sum) != isDirectorySum(wanted[index].sum)) {
			u.removed = append(u.removed, withSlash(name, isDirectorySum(sum)))
		}
	}
	slices.Sort(u.removed)
	slices.Reverse(u.removed)
	encoded, err := json.Marshal(next)
	u.Add(driver.ManifestPath, string(encoded))
	return err
}

// directoryMark starts the sum of a directory. No other sum has it.
const directoryMark = "/"

// seedSuffix ends the sum of what only seeds a volume, which is never removed.
const seedSuffix = "+"

func isDirectorySum(sum string) bool { return strings.HasPrefix(sum, directoryMark) }

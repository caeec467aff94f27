package provider

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"golang.org/x/sync/singleflight"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/files"
)

type fileModel struct {
	Path       types.String `tfsdk:"path"`
	Mode       types.String `tfsdk:"mode"`
	Content    types.String `tfsdk:"content"`
	Source     types.String `tfsdk:"source"`
	Exclude    types.List   `tfsdk:"exclude"`
	SourceHash types.String `tfsdk:"source_hash"`
	Owner      types.String `tfsdk:"owner"`
	Git        types.String `tfsdk:"git"`
}

func fileBlock() *schema.ListNestedBlock {
	return blockOf(map[string]schema.Attribute{
		"path": schema.StringAttribute{
			MarkdownDescription: "The absolute path in the sandbox. Missing parents are made, and directories that exist stay as they are. " +
				"A `source` file sent to a path that ends in `/` keeps its name, and a directory's contents join what is there.",
			Required: true, Validators: checks(files.CheckPath),
		},
		"mode": schema.StringAttribute{
			MarkdownDescription: "Octal permissions, for every file sent. Default: `0644`, or `0755` for a source that is executable, less " +
				"the readers that the source or the overwritten file does not have.",
			Optional: true, Validators: parses(files.ParseMode),
		},
		"owner": described(userAttribute(), "Who owns the files, and the directories that are made, written as `user` is. "+
			"Default: `user`, else root, and then an overwritten file keeps its owner."),
		"git": described(optionalText([]validator.String{stringvalidator.OneOf(string(driver.GitFiles), string(driver.GitClone))}),
			"For a `source` in a repository. `files` sends what git tracks, whatever its name, and the untracked files that neither git "+
				"nor the defaults leave out. `clone` sends a clone of `HEAD` with its history, and no remote, credentials or submodules' files. "+
				"Default: git is not "+
				"asked."),
		"content": schema.StringAttribute{MarkdownDescription: "The file's text, which state holds. Set this or `source`.", Optional: true},
		"source": schema.StringAttribute{
			MarkdownDescription: "A file or directory on the machine that runs Terraform. Links inside a directory are sent as links.",
			Optional:            true, Validators: checks(checkNotBlank),
		},
		"exclude": schema.ListAttribute{
			MarkdownDescription: "What to leave out of a directory, written as in `.gitignore`. `.git`, `.terraform`, `.env*`, `*.tfvars`, " +
				"state and saved plans " +
				"are always left out, unless a `!pattern` brings them back.",
			ElementType: types.StringType, Optional: true, Validators: eachElement(files.CheckExclude),
		},
		"source_hash": schema.StringAttribute{
			MarkdownDescription: "Stands for the source's contents. Default: their hash at plan time, unknown while the source is missing. " +
				"Set it if the source is written during the apply: then nothing is read before.",
			Optional: true, Computed: true,
		},
	})
}

func (f fileModel) entry() driver.File {
	return driver.File{
		Path: f.Path.ValueString(), Mode: parsed(f.Mode, files.ParseMode), Content: f.Content.ValueString(),
		Source: f.Source.ValueString(), Exclude: stringList(f.Exclude), SourceHash: f.SourceHash.ValueString(),
		Owner: f.Owner.ValueString(), Git: driver.GitMode(f.Git.ValueString()),
	}
}

func fileEntries(ctx context.Context, list types.List) (entries []driver.File) {
	for _, file := range blocks[fileModel](ctx, list) {
		entries = append(entries, file.entry())
	}
	return entries
}

// hashedFile is a file block's part in spec_hash.
type hashedFile struct {
	Path       string         `json:"path"`
	Mode       uint32         `json:"mode,omitempty"`
	Content    string         `json:"content,omitempty"`
	SourceHash string         `json:"source_hash,omitempty"`
	Exclude    []string       `json:"exclude,omitempty"`
	Owner      string         `json:"owner,omitempty"`
	Git        driver.GitMode `json:"git,omitempty"`
}

func hashedFiles(ctx context.Context, list types.List) (hashed []hashedFile) {
	for _, file := range blocks[fileModel](ctx, list) {
		entry := file.entry()
		hashed = append(hashed, hashedFile{entry.Path, entry.Mode, entry.Content, entry.SourceHash, entry.Exclude, entry.Owner, entry.Git})
	}
	return hashed
}

// sameFiles reports whether two lists of file blocks write the same, wherever their sources are.
func sameFiles(ctx context.Context, plan, state types.List) bool {
	if plan.Equal(state) {
		return true
	}
	return fullyKnown(ctx, plan) && slices.EqualFunc(blocks[fileModel](ctx, plan), blocks[fileModel](ctx, state), func(a, b fileModel) bool {
		planned, recorded := a.entry(), b.entry()
		// A source that is a file keeps its name in a directory. If it is missing, it may be one.
		if info, err := os.Stat(planned.Source); planned.Source != "" && (err != nil || !info.IsDir()) {
			planned.Path, recorded.Path = files.Target(planned), files.Target(recorded)
		}
		// A hash that the provider made covers what exclude leaves, and one that the configuration gives does not.
		sameExclusions := slices.Equal(planned.Exclude, recorded.Exclude) && planned.Git == recorded.Git
		if !sameExclusions && planned.Source != "" {
			sum, _ := files.Hash(planned)
			sameExclusions = sum == b.SourceHash.ValueString()
		}
		return cleanPath(textOrNull(planned.Path)) == cleanPath(textOrNull(recorded.Path)) && planned.Mode == recorded.Mode &&
			planned.Content == recorded.Content && planned.Owner == recorded.Owner && a.SourceHash.Equal(b.SourceHash) && sameExclusions
	})
}

func validateFiles(ctx context.Context, list types.List, diagnostics *diag.Diagnostics) {
	for index, file := range blocks[fileModel](ctx, list) {
		if file.Path.IsNull() {
			continue // The block is unknown.
		}
		at := path.Root("file").AtListIndex(index)
		exactlyOne(diagnostics, at, choice{"content", file.Content}, choice{"source", file.Source})
		atMostOne(diagnostics, at, choice{"content", file.Content}, choice{"exclude", file.Exclude})
		atMostOne(diagnostics, at, choice{"content", file.Content}, choice{"source_hash", file.SourceHash})
		atMostOne(diagnostics, at, choice{"content", file.Content}, choice{"git", file.Git})
		if file.Git.ValueString() == string(driver.GitClone) && (!file.Exclude.IsNull() || !file.Mode.IsNull()) {
			diagnostics.AddAttributeError(at.AtName("git"), "Conflicting arguments",
				`A clone is sent as git makes it: leave exclude and mode out, or use git = "files".`)
		}
		if !file.Content.IsNull() && !file.Content.IsUnknown() && strings.HasSuffix(file.Path.ValueString(), "/") {
			diagnostics.AddAttributeError(at.AtName("path"), "Invalid path",
				"The path ends in a slash, and content needs a file: add the file's name.")
		}
	}
}

// hashing lets resources that are planned together share one reading of a source.
var hashing singleflight.Group

// hashFiles fills in each source_hash that is unset: null in a configuration, or unknown in a plan.
func hashFiles(ctx context.Context, list types.List, unset func(types.String) bool, diagnostics *diag.Diagnostics) types.List {
	elements := list.Elements()
	for index, file := range blocks[fileModel](ctx, list) {
		if file.Source.IsNull() || !unset(file.SourceHash) {
			continue
		}
		hash := types.StringUnknown()
		if entry := file.entry(); fullyKnown(ctx, file.Source, file.Exclude, file.Git) {
			sum, err, _ := hashing.Do(fmt.Sprintf("%q%q%q", entry.Source, entry.Exclude, entry.Git),
				func() (any, error) { return files.Hash(entry) })
			if text, _ := sum.(string); err == nil {
				hash = types.StringValue(text)
			} else if _, fromGit := errors.AsType[*files.GitError](err); fromGit {
				failed(diagnostics, "Cannot read the source", driver.WithAttribute(driver.BlockPath("file", index, "git"), err))
			} else if !errors.Is(err, fs.ErrNotExist) {
				diagnostics.AddAttributeError(path.Root("file").AtListIndex(index).AtName("source"), "Cannot read the source",
					err.Error()+": make it readable, or exclude it.")
			}
		}
		elements[index] = withAttribute(ctx, elements[index], "source_hash", hash)
	}
	return withElements(ctx, list, elements)
}

// checkSources finds a missing source before anything is booted or run.
func checkSources(entries []driver.File) error {
	for index, entry := range entries {
		if _, err := os.Stat(entry.Source); entry.Source != "" && err != nil {
			return driver.WithAttribute(driver.BlockPath("file", index, "source"),
				fmt.Errorf("the source for %s cannot be read (%w): correct its path, or depend on what makes it", entry.Path, err))
		}
	}
	return nil
}

package provider

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"golang.org/x/sync/singleflight"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/files"
)

type fileModel struct {
	Path       types.String `tfsdk:"path"`
	Mode       types.String `tfsdk:"mode"`
	Content    types.String `tfsdk:"content"`
	Source     types.String `tfsdk:"source"`
	Exclude    types.List   `tfsdk:"exclude"`
	SourceHash types.String `tfsdk:"source_hash"`
}

func fileBlock(description string) schema.ListNestedBlock {
	return schema.ListNestedBlock{
		MarkdownDescription: description,
		NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
			"path": schema.StringAttribute{
				MarkdownDescription: "The absolute path in the sandbox. Missing parents are made. A `source` file sent to a path that ends in `/` keeps its name, and a directory's contents join what is there.",
				Required:            true, Validators: checks(files.CheckPath),
			},
			"mode": schema.StringAttribute{
				MarkdownDescription: "Octal permissions, for every file sent. Default: `0644`, or `0755` for a source that is executable.",
				Optional:            true, Validators: parses(files.ParseMode),
			},
			"content": schema.StringAttribute{MarkdownDescription: "The file's text, which state holds. Set this or `source`.", Optional: true},
			"source": schema.StringAttribute{
				MarkdownDescription: "A file or directory on the machine that runs Terraform. Links inside a directory are sent as links.",
				Optional:            true, Validators: checks(checkNotBlank),
			},
			"exclude": schema.ListAttribute{
				MarkdownDescription: "What to leave out of a directory, written as in `.gitignore`. `.git`, `.terraform`, `.env*`, `*.tfvars`, state and saved plans " +
					"are always left out, unless a `!pattern` brings them back.",
				ElementType: types.StringType, Optional: true, Validators: eachElement(files.CheckExclude),
			},
			"source_hash": schema.StringAttribute{
				MarkdownDescription: "Stands for the source's contents. Default: their hash at plan time, unknown while the source is missing. " +
					"Set it if the source is written during the apply: then nothing is read before.",
				Optional: true, Computed: true,
			},
		}},
	}
}

func (f fileModel) entry() files.Entry {
	return files.Entry{
		Path: f.Path.ValueString(), Mode: parsed(f.Mode, files.ParseMode), Content: f.Content.ValueString(),
		Source: f.Source.ValueString(), Exclude: stringList(f.Exclude),
	}
}

func fileEntries(ctx context.Context, list types.List) (entries []files.Entry) {
	for _, file := range blocks[fileModel](ctx, list) {
		entries = append(entries, file.entry())
	}
	return entries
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
		if !file.Content.IsNull() && !file.Content.IsUnknown() && strings.HasSuffix(file.Path.ValueString(), "/") {
			diagnostics.AddAttributeError(at.AtName("path"), "Invalid path", "The path ends in a slash, and content needs a file: add the file's name.")
		}
	}
}

// warnOfMissingSources is for a plan that destroys a sandbox before it needs them.
func warnOfMissingSources(ctx context.Context, list types.List, diagnostics *diag.Diagnostics) {
	for index, file := range blocks[fileModel](ctx, list) {
		if _, err := os.Stat(file.Source.ValueString()); file.Source.ValueString() != "" && file.SourceHash.IsUnknown() && err != nil {
			diagnostics.AddAttributeWarning(path.Root("file").AtListIndex(index).AtName("source"), "The source does not exist",
				fmt.Sprintf("Unless the apply makes %s, it will destroy the sandbox and then fail to create the new one. Check the path.", file.Source))
		}
	}
}

// hashing lets resources that are planned together share one reading of a source.
var hashing singleflight.Group

// hashFiles fills in each source_hash that the configuration leaves out.
func hashFiles(ctx context.Context, list types.List, diagnostics *diag.Diagnostics) types.List {
	elements := list.Elements()
	for index, file := range blocks[fileModel](ctx, list) {
		if file.Source.IsNull() || !file.SourceHash.IsNull() {
			continue
		}
		hash := types.StringUnknown()
		if entry := file.entry(); fullyKnown(ctx, file.Source, file.Exclude) {
			sum, err, _ := hashing.Do(fmt.Sprintf("%q%q", entry.Source, entry.Exclude), func() (any, error) { return entry.Hash() })
			if text, _ := sum.(string); err == nil {
				hash = types.StringValue(text)
			} else if !errors.Is(err, fs.ErrNotExist) {
				diagnostics.AddAttributeError(path.Root("file").AtListIndex(index).AtName("source"), "Cannot read the source",
					err.Error()+": make it readable, or exclude it.")
			}
		}
		elements[index] = withAttribute(ctx, elements[index], "source_hash", hash)
	}
	if len(elements) == 0 {
		return list
	}
	return types.ListValueMust(list.ElementType(ctx), elements)
}

func withAttribute(ctx context.Context, value attr.Value, name string, replacement attr.Value) attr.Value {
	nested, _ := value.(types.Object)
	attributes := nested.Attributes()
	attributes[name] = replacement
	return types.ObjectValueMust(nested.AttributeTypes(ctx), attributes)
}

// checkSources finds a missing source before anything is booted or run.
func checkSources(entries []files.Entry) error {
	for index, entry := range entries {
		if _, err := os.Stat(entry.Source); entry.Source != "" && err != nil {
			return client.Blame(client.InBlock("file", index, "source"), fmt.Errorf("the source for %s cannot be read (%w): correct its path, or depend on what makes it", entry.Path, err))
		}
	}
	return nil
}

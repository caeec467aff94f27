package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/files"
)

type mountModel struct {
	VolumeID types.String `tfsdk:"volume_id"`
	Path     types.String `tfsdk:"path"`
	ReadOnly types.Bool   `tfsdk:"read_only"`
}

func (m sandboxModel) mounts(ctx context.Context) (mounts []driver.Mount) {
	for _, mount := range blocks[mountModel](ctx, m.Mounts) {
		mounts = append(mounts, driver.Mount{
			VolumeID: mount.VolumeID.ValueString(), Path: cleanPath(mount.Path), ReadOnly: mount.ReadOnly.ValueBool(),
		})
	}
	return mounts
}

func checkMountPath(text string) error {
	if err := files.CheckPath(text); err != nil {
		return err
	}
	clean := cleanPath(types.StringValue(text))
	if top, _, _ := strings.Cut(clean[1:], "/"); slices.Contains([]string{"/", "/proc", "/sys", "/dev", driver.DeploymentDir}, "/"+top) {
		return fmt.Errorf(`a volume at %s would hide what the sandbox needs to run: choose a directory such as "/data"`, clean)
	}
	return nil
}

func mountArgument() sandboxArgument {
	return sandboxArgument{
		name: "mount", byDefault: "none",
		about: "A `sandbox_volume` to put in the sandbox. No checkpoint or fork holds its files. " +
			"A `file` directory above it only adds what it lacks, and never changes or removes anything in it.",
		block: blockOf(map[string]schema.Attribute{
			"volume_id": schema.StringAttribute{MarkdownDescription: "The volume.", Required: true, Validators: checks(checkNotBlank)},
			"path": schema.StringAttribute{
				MarkdownDescription: "The directory in the sandbox, outside `/proc`, `/sys` and `/dev`.", Required: true,
				Validators: checks(checkMountPath),
			},
			"read_only": schema.BoolAttribute{MarkdownDescription: "Keeps the sandbox from writing to it. Default: `false`.", Optional: true},
		}),
		features: needs(driver.FeatureMount),
		toSpec:   func(ctx context.Context, m sandboxModel, s *driver.Spec) { s.Mounts = m.mounts(ctx) },
		onChange: replaces,
		same: func(ctx context.Context, plan, state sandboxModel) bool {
			sorted := func(m sandboxModel) []driver.Mount {
				return slices.SortedFunc(slices.Values(m.mounts(ctx)), func(a, b driver.Mount) int { return strings.Compare(a.Path, b.Path) })
			}
			return fullyKnown(ctx, plan.Mounts) && slices.Equal(sorted(plan), sorted(state))
		},
	}
}

package provider

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
)

// missingSourcesKey holds, in private state, the sources of a sandbox's files that its refresh did not find.
// It makes a plan and that plan's apply agree, though the apply may write a source in between.
const missingSourcesKey = "missing_sources"

func missingSources(ctx context.Context, list types.List) (missing []string) {
	for _, entry := range fileEntries(ctx, list) {
		if _, err := os.Stat(entry.Source); entry.Source != "" && err != nil {
			missing = append(missing, entry.Source)
		}
	}
	return missing
}

// deferMissingSources handles a source that the sandbox was made from and that is missing now, as in the fresh checkout
// of a destroy, which a plan error would block. It leaves the hash unknown in the plan, for the apply to verify, and
// returns the files as they are to be compared.
func deferMissingSources(ctx context.Context, plan *sandboxModel, config, state sandboxModel, missing []string) (compared types.List) {
	plan.Files, compared = assumeSources(ctx, plan.Files, config.Files, state.Files, func(file fileModel) bool {
		return file.SourceHash.IsNull() && slices.Contains(missing, file.Source.ValueString())
	})
	return compared
}

// assumeSources returns planned file blocks twice: with unknown hashes, and with the recorded ones,
// for each configured block whose source is missing and is the one in state.
func assumeSources(ctx context.Context, plan, config, state types.List, missing func(fileModel) bool) (unknown, assumed types.List) {
	deferred, kept := plan.Elements(), plan.Elements()
	recorded := blocks[fileModel](ctx, state)
	for index, file := range blocks[fileModel](ctx, config) {
		if index < len(recorded) && missing(file) && file.Source.Equal(recorded[index].Source) &&
			file.Exclude.Equal(recorded[index].Exclude) && file.Git.Equal(recorded[index].Git) {
			deferred[index] = withAttribute(ctx, deferred[index], "source_hash", types.StringUnknown())
			kept[index] = withAttribute(ctx, kept[index], "source_hash", recorded[index].SourceHash)
		}
	}
	return withElements(ctx, plan, deferred), withElements(ctx, plan, kept)
}

const missingSourceHint = "Correct the path. If the apply writes it, set source_hash to a value that changes when its contents do"

// reportMissingSources refuses a plan that needs a missing source, for a successor or for a redeploy.
func reportMissingSources(ctx context.Context, list types.List, needed bool, diagnostics *diag.Diagnostics) {
	for index, file := range blocks[fileModel](ctx, list) {
		if _, err := os.Stat(file.Source.ValueString()); file.Source.ValueString() == "" || !file.SourceHash.IsUnknown() || err == nil {
			continue
		}
		at := path.Root("file").AtListIndex(index).AtName("source")
		if needed {
			diagnostics.AddAttributeError(at, "The source does not exist",
				fmt.Sprintf("The change that is planned cannot be made without %s. %s.", file.Source, missingSourceHint))
		} else {
			diagnostics.AddAttributeWarning(at, "The source does not exist",
				fmt.Sprintf("Without %s an apply fails, and leaves the sandbox as it is. %s.", file.Source, missingSourceHint))
		}
	}
}

// verifyDeferredSources fills in the hashes that the plan left unknown, and requires them to be what the sandbox has.
func verifyDeferredSources(ctx context.Context, plan *sandboxModel, state sandboxModel, diagnostics *diag.Diagnostics) error {
	if fullyKnown(ctx, plan.Files) {
		return nil
	}
	plan.Files = hashFiles(ctx, plan.Files, types.String.IsUnknown, diagnostics)
	for index, file := range blocks[fileModel](ctx, plan.Files) {
		if file.SourceHash.IsUnknown() {
			return driver.AttributeErrorf(driver.BlockPath("file", index, "source"), "%s does not exist. %s", file.Source, missingSourceHint)
		}
	}
	if plan.SpecHash.Equal(state.SpecHash) && !sameFiles(ctx, plan.Files, state.Files) {
		return driver.AttributeErrorf("file",
			"a source was missing at plan time, and has appeared with new contents: apply again to take them. "+
				"If each apply writes it, set source_hash to a value that changes when its contents do")
	}
	return nil
}

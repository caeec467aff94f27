package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
)

func localImagesText() string {
	return "On " + platformsThat(func(platform driver.Capabilities) bool { return platform.Supports(driver.FeatureLocalImage) }) +
		" it can also be `oci-archive:PATH`, `docker-archive:PATH` or `docker-daemon:REF`, of which a new build is a change."
}

// planImageDigest returns null for an image in a registry. With an error, the digest is unknown.
func (c connection) planImageDigest(ctx context.Context, image types.String) (types.String, error) {
	local := driver.IsLocalImage(image.ValueString())
	if !local || c.client == nil || !c.client.Supports(driver.FeatureLocalImage) {
		return unknownIf(local || image.IsUnknown()), nil
	}
	digest, err := c.client.ImageDigest(ctx, image.ValueString())
	if err != nil {
		return types.StringUnknown(), driver.WithAttribute("image", err)
	}
	return types.StringValue(digest), nil
}

// reportMissingImage only warns of an image that nothing needs, since an error would block a destroy.
func reportMissingImage(err error, needed bool, diagnostics *diag.Diagnostics) {
	if needed {
		failed(diagnostics, "Cannot read the image", err)
	} else if err != nil {
		diagnostics.AddAttributeWarning(path.Root("image"), "Cannot read the image", sentence(err)+" The build in use stays.")
	}
}

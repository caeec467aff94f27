package provider

import (
	"slices"
	"strings"
	"sync"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/platforms"
)

var platformCapabilities = sync.OnceValue(platforms.Capabilities)

// supportedOn lists, for the manual, the platforms that have all of some features.
func supportedOn(features ...driver.Feature) string {
	var names []string
	for _, platform := range platformCapabilities() {
		if !slices.ContainsFunc(features, func(feature driver.Feature) bool { return !platform.Supports(feature) }) {
			names = append(names, platform.Platform)
		}
	}
	switch len(names) {
	case len(platforms.All):
		return "Platforms: all."
	case 0:
		return "Platforms: none."
	}
	return "Platforms: " + codeList(names) + "."
}

func codeList(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

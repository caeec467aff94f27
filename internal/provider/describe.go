package provider

import (
	"slices"
	"strings"
	"sync"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/platforms"
)

var platformCapabilities = sync.OnceValue(platforms.Capabilities)

// platformsThat lists, for the manual, the platforms that pass a test.
func platformsThat(passes func(driver.Capabilities) bool) string {
	var names []string
	for _, platform := range platformCapabilities() {
		if passes(platform) {
			names = append(names, platform.Platform)
		}
	}
	switch len(names) {
	case len(platforms.All):
		return "all"
	case 0:
		return "none"
	}
	return codeList(names)
}

// supportedOn lists the platforms that have all of some features.
func supportedOn(features ...driver.Feature) string {
	return "Platforms: " + platformsThat(func(platform driver.Capabilities) bool {
		return !slices.ContainsFunc(features, func(feature driver.Feature) bool { return !platform.Supports(feature) })
	}) + "."
}

func codeList(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

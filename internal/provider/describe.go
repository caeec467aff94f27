package provider

import (
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/client"
)

// What changing an argument does.
const (
	replaces  = "A change replaces the resource."
	inPlace   = "Changes in place."
	runsAgain = "A change runs the command again."
)

// everywhere stands for the feature of an argument that no platform refuses.
const everywhere client.Feature = ""

// describe documents an argument. Its platforms come from their capabilities, so they cannot go stale.
func describe(meaning, byDefault string, feature client.Feature, onChange string, alsoNeeds ...client.Feature) string {
	if byDefault != "" {
		meaning += " Default: " + byDefault + "."
	}
	return meaning + " " + supportedOn(append(alsoNeeds, feature)...) + " " + onChange
}

func supportedOn(features ...client.Feature) string {
	var names []string
	for _, platform := range platforms {
		if !slices.ContainsFunc(features, func(feature client.Feature) bool {
			return platform.capabilities(client.BootDefault).Require(feature) != nil
		}) {
			names = append(names, platform.name)
		}
	}
	switch len(names) {
	case len(platforms):
		return "Platforms: all."
	case 0:
		return "Platforms: none."
	}
	return "Platforms: " + codeList(names) + "."
}

func codeList(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

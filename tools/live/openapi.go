// Package live runs the conformance suite against a vendor's real service: "make test-live PLATFORM=...".
package live

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/client/drivers/docker"
)

// Unhonoured lists the paths and names that Docker's driver infers and that an OpenAPI document does not bear out.
func Unhonoured(document []byte) (missing []string, err error) {
	var parsed struct {
		Paths      map[string]map[string]json.RawMessage
		Components map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal(document, &parsed); err != nil {
		return nil, fmt.Errorf("reading the OpenAPI document: %w", err)
	}
	// mentions looks for a name in some parts of the document, and in the components that they refer to.
	mentions := func(name string, parts ...json.RawMessage) bool {
		for seen := map[string]bool{}; len(parts) > 0; parts = parts[1:] {
			if strings.Contains(string(parts[0]), `"`+name+`"`) {
				return true
			}
			for _, ref := range regexp.MustCompile(`"#/components/(\w+)/([^"]+)"`).FindAllStringSubmatch(string(parts[0]), -1) {
				if !seen[ref[0]] {
					seen[ref[0]], parts = true, append(parts, parsed.Components[ref[1]][ref[2]])
				}
			}
		}
		return false
	}
	paths := map[string]map[string]json.RawMessage{}
	for path, item := range parsed.Paths {
		paths[regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "{}")] = item
	}
	for _, route := range docker.Inferred() {
		var operation struct{ Parameters, RequestBody, Responses json.RawMessage }
		item, name := paths[route.Path], route.Method+" "+route.Path
		if json.Unmarshal(item[strings.ToLower(route.Method)], &operation) != nil {
			missing = append(missing, name+" is not served")
			continue
		}
		if route.Keyed {
			route.Sends = append(slices.Clone(route.Sends), "Idempotency-Key")
		}
		for _, field := range route.Sends {
			if !mentions(field, item["parameters"], operation.Parameters, operation.RequestBody) {
				missing = append(missing, name+" takes no "+field)
			}
		}
		for _, field := range route.Reads {
			if !mentions(field, operation.Responses) {
				missing = append(missing, name+" gives no "+field)
			}
		}
	}
	return missing, nil
}

package docker

import (
	"terraform-provider-sandbox/internal/client/driver"
)

// The features that only Docker has.
const (
	FeatureKit            driver.Feature = "kit"
	FeatureServiceSecrets driver.Feature = "service_secrets_wo"
)

// Kit is an OCI artifact from which Docker assembles a sandbox. Hashes in state cover its JSON.
type Kit struct {
	Ref  string            `json:"ref"`
	Args map[string]string `json:"args,omitempty"`
}

// Kits is the driver.Extension that lists a sandbox's kits.
type Kits []Kit

// Feature implements driver.Extension.
func (Kits) Feature() driver.Feature { return FeatureKit }

// Hint implements driver.Extension.
func (Kits) Hint() string {
	return "it has no kits. Install what you need in a sandbox_template, or boot an image"
}

// ServiceSecrets is the driver.Extension that gives Docker tokens to hold for a sandbox, by service.
type ServiceSecrets map[string]string

// Feature implements driver.Extension.
func (ServiceSecrets) Feature() driver.Feature { return FeatureServiceSecrets }

// Hint implements driver.Extension.
func (ServiceSecrets) Hint() string {
	return "it holds no tokens for services. Pass the token in variables_wo"
}

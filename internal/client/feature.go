package client

import (
	"maps"
	"slices"
	"strings"
)

// Feature is something that not every platform can do, worded as a configuration asks for it.
type Feature string

// The features that a platform may refuse.
const (
	FeatureImage          Feature = "image"
	FeatureTemplate       Feature = "template"
	FeatureCheckpoint     Feature = "checkpoint"
	FeatureCheckpointName Feature = "checkpoint by name"
	FeatureRename         Feature = "name changes on sandbox_checkpoint"
	FeatureFork           Feature = "fork_of"
	FeatureNoTTL          Feature = `ttl = "none"`
	FeatureStop           Feature = `on_expiry = "stop"`
	FeatureRestart        Feature = `on_expiry = "restart"`
	FeatureIdleTimeout    Feature = "idle_timeout"
	FeatureMicroVM        Feature = `isolation_class = "microvm"`
	FeatureCPU            Feature = "cpu"
	FeatureMemory         Feature = "memory"
	FeaturePrivateNetwork Feature = "private_network"
	FeatureAllowedEgress  Feature = "allowed_egress"
	FeaturePublicPort     Feature = "public_port"
	FeatureVariables      Feature = "variables"
	FeatureReferences     Feature = "variable_references"
	FeatureSecrets        Feature = "variables_wo"
	FeatureWorkdir        Feature = "workdir"
	FeatureFiles          Feature = "file"
	FeatureSetup          Feature = "setup"
	FeatureService        Feature = "service"
	FeatureKit            Feature = "kit"
	FeatureServiceSecrets Feature = "service_secrets_wo"
	FeatureEnvGroups      Feature = "env_groups"
	FeatureExec           Feature = "sandbox_exec"
	FeatureExecSecrets    Feature = "variables_wo on sandbox_exec"
	FeatureTunnel         Feature = "sandbox_tunnel"
	FeatureFindByName     Feature = "name as a look-up"
	FeatureFindByLabels   Feature = "labels as a filter"
)

// Features lists them all, in the order of the manual's table.
var Features = []Feature{
	FeatureImage, FeatureTemplate, FeatureCheckpoint, FeatureCheckpointName, FeatureRename, FeatureFork,
	FeatureNoTTL, FeatureStop, FeatureRestart, FeatureIdleTimeout, FeatureMicroVM, FeatureCPU, FeatureMemory,
	FeaturePrivateNetwork, FeatureAllowedEgress, FeaturePublicPort, FeatureVariables, FeatureReferences, FeatureSecrets,
	FeatureWorkdir, FeatureFiles, FeatureSetup, FeatureService, FeatureExec, FeatureExecSecrets, FeatureTunnel,
	FeatureFindByName, FeatureFindByLabels, FeatureKit, FeatureServiceSecrets, FeatureEnvGroups,
}

// Refusals completes a platform's refusals with the features that belong to one vendor, less its own.
func Refusals(refuses map[Feature]string, own ...Feature) map[Feature]string {
	all := map[Feature]string{
		FeatureKit:            "it has no kits. Install what you need in a sandbox_template, or boot an image",
		FeatureServiceSecrets: "it holds no tokens for services. Pass the token in variables_wo",
		FeatureEnvGroups:      "it has no environment groups. Use variables or variable_references",
	}
	maps.DeleteFunc(all, func(feature Feature, _ string) bool { return slices.Contains(own, feature) })
	maps.Copy(all, refuses)
	return all
}

// Attribute gives the attribute that asks for the feature.
func (f Feature) Attribute() string {
	attribute, _, _ := strings.Cut(string(f), " ")
	return attribute
}

// Features lists the features that a spec asks for.
func (s Spec) Features() []Feature {
	var asked []Feature
	for feature, used := range map[Feature]bool{
		FeatureImage:          s.Boot.Kind == BootImage,
		FeatureTemplate:       s.Boot.Kind == BootTemplate,
		FeatureCheckpoint:     s.Boot.Kind == BootCheckpoint,
		FeatureCheckpointName: s.Boot.Checkpoint.ID == "" && s.Boot.Checkpoint.Name != "",
		FeatureFork:           s.Boot.Kind == BootFork,
		FeatureNoTTL:          s.Lifetime.TTL == Forever,
		FeatureStop:           s.Lifetime.OnExpiry == ExpiryStop,
		FeatureRestart:        s.Lifetime.OnExpiry == ExpiryRestart,
		FeatureIdleTimeout:    s.Lifetime.IdleTimeout != 0,
		FeatureMicroVM:        s.Isolation == MicroVM,
		FeatureCPU:            s.CPU != 0,
		FeatureMemory:         s.Memory != 0,
		FeaturePrivateNetwork: s.Network.Private,
		FeatureAllowedEgress:  s.Network.AllowedEgress != nil,
		FeaturePublicPort:     len(s.Network.Ports) > 0,
		FeatureVariables:      len(s.Variables.Plain) > 0,
		FeatureReferences:     len(s.Variables.References) > 0,
		FeatureSecrets:        len(s.Variables.Secret) > 0,
		FeatureWorkdir:        s.Workdir != "",
		FeatureFiles:          len(s.Files) > 0,
		FeatureSetup:          len(s.Setup) > 0,
		FeatureService:        len(s.Services) > 0,
		FeatureKit:            len(s.Kits) > 0,
		FeatureServiceSecrets: len(s.ServiceSecrets) > 0,
		FeatureEnvGroups:      len(s.EnvGroups) > 0,
	} {
		if used {
			asked = append(asked, feature)
		}
	}
	slices.Sort(asked)
	return asked
}

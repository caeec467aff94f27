package driver

import (
	"slices"
	"strings"
)

// Feature is something that a platform has only if its driver lists it. Its first word is the attribute concerned.
type Feature string

// The features that a configuration asks for.
const (
	FeatureImage          Feature = "image"
	FeatureLocalImage     Feature = "image from an archive or the Docker daemon"
	FeatureTemplate       Feature = "template"
	FeatureCheckpoint     Feature = "checkpoint"
	FeatureCheckpointName Feature = "checkpoint by name"
	FeatureRename         Feature = "name changes on sandbox_checkpoint"
	FeatureFork           Feature = "fork_of"
	FeatureNoTTL          Feature = `ttl = "none"`
	FeatureStop           Feature = `on_expiry = "stop"`
	FeatureRestart        Feature = `on_expiry = "restart"`
	FeatureIdleTimeout    Feature = "idle_timeout"
	FeatureRenew          Feature = "renew_triggers"
	FeatureMicroVM        Feature = `isolation_class = "microvm"`
	FeatureCPU            Feature = "cpu"
	FeatureMemory         Feature = "memory"
	FeatureDisk           Feature = "disk"
	FeaturePrivateNetwork Feature = "private_network"
	FeatureHostname       Feature = "hostname"
	FeatureNetworkName    Feature = "network_name"
	FeatureAllowedEgress  Feature = "allowed_egress"
	FeaturePublicPort     Feature = "public_port"
	FeatureSubdomain      Feature = "public_port with a subdomain"
	FeatureHostPort       Feature = "public_port with a host_port"
	FeatureVariables      Feature = "variables"
	FeatureReferences     Feature = "variable_references"
	FeatureSecrets        Feature = "variables_wo"
	FeatureWorkdir        Feature = "workdir"
	FeatureUser           Feature = "user"
	FeatureMount          Feature = "mount"
	FeatureVolume         Feature = "sandbox_volume"
	FeatureFiles          Feature = "file"
	FeatureSetup          Feature = "setup"
	FeatureService        Feature = "service"
	FeatureImageCommand   Feature = "service with the image's own command"
	FeatureReadyPort      Feature = "service with a ready_port"
	FeatureRestartPolicy  Feature = "service with restart"
	FeatureRedeploy       Feature = "redeploy"
	FeatureExec           Feature = "sandbox_exec"
	FeatureExecSecrets    Feature = "variables_wo on sandbox_exec"
	FeatureTunnel         Feature = "sandbox_tunnel"
	FeatureFindByName     Feature = "name as a look-up"
	FeatureFindByLabels   Feature = "labels as a filter"
)

// The features that a platform volunteers. Nothing asks for them, so their absence is no error.
const (
	FeatureRegion           Feature = "region"
	FeaturePrivateAddress   Feature = "private_address"
	FeatureImageDigest      Feature = "image_digest"
	FeatureConnectCommand   Feature = "connect_command"
	FeatureServiceStatus    Feature = `status = "degraded"` // Sessions wakes, renews and runs nothing.
	FeatureNativeReferences Feature = "variable_references that the platform resolves"
)

// features is in the order of the manual's table. usedBy is nil where no spec asks for the feature.
var features = []struct {
	Feature
	usedBy func(Spec) bool
}{
	{FeatureImage, func(s Spec) bool { return s.Boot.Kind == BootImage }},
	{FeatureLocalImage, func(s Spec) bool { return IsLocalImage(s.Boot.Image) }},
	{FeatureTemplate, func(s Spec) bool { return s.Boot.Kind == BootTemplate }},
	{FeatureCheckpoint, func(s Spec) bool { return s.Boot.Kind == BootCheckpoint }},
	{FeatureCheckpointName, func(s Spec) bool { return s.Boot.Checkpoint.ID == "" && s.Boot.Checkpoint.Name != "" }},
	{FeatureRename, nil},
	{FeatureFork, func(s Spec) bool { return s.Boot.Kind == BootFork }},
	{FeatureNoTTL, func(s Spec) bool { return s.Lifetime.TTL == Forever }},
	{FeatureStop, func(s Spec) bool { return s.Lifetime.OnExpiry == ExpiryStop }},
	{FeatureRestart, func(s Spec) bool { return s.Lifetime.OnExpiry == ExpiryRestart }},
	{FeatureIdleTimeout, func(s Spec) bool { return s.Lifetime.IdleTimeout != 0 }},
	{FeatureRenew, func(s Spec) bool { return s.Renewable }},
	{FeatureMicroVM, func(s Spec) bool { return s.Isolation == MicroVM }},
	{FeatureCPU, func(s Spec) bool { return s.CPU != 0 }},
	{FeatureMemory, func(s Spec) bool { return s.Memory != 0 }},
	{FeatureDisk, func(s Spec) bool { return s.Disk != 0 }},
	{FeaturePrivateNetwork, func(s Spec) bool { return s.Network.Private }},
	{FeatureHostname, func(s Spec) bool { return s.Network.Hostname != "" }},
	{FeatureNetworkName, func(s Spec) bool { return s.Network.Name != "" }},
	{FeatureAllowedEgress, func(s Spec) bool { return s.Network.AllowedEgress != nil }},
	{FeaturePublicPort, func(s Spec) bool { return len(s.Network.Ports) > 0 }},
	{FeatureSubdomain, anyPort(func(port Port) bool { return port.Subdomain != "" })},
	{FeatureHostPort, anyPort(func(port Port) bool { return port.HostPort != 0 })},
	{FeatureVariables, func(s Spec) bool { return len(s.Variables.Plain) > 0 }},
	{FeatureReferences, func(s Spec) bool { return len(s.Variables.References) > 0 }},
	{FeatureNativeReferences, nil},
	{FeatureSecrets, func(s Spec) bool { return len(s.Variables.Secret) > 0 }},
	{FeatureWorkdir, func(s Spec) bool { return s.Workdir != "" }},
	{FeatureUser, func(s Spec) bool {
		return s.User != "" || anyService(func(service Service) bool { return service.User != "" })(s) ||
			slices.ContainsFunc(s.Files, func(file File) bool { return file.Owner != "" })
	}},
	{FeatureMount, func(s Spec) bool { return len(s.Mounts) > 0 }},
	{FeatureVolume, nil},
	{FeatureFiles, func(s Spec) bool { return len(s.Files) > 0 }},
	{FeatureSetup, func(s Spec) bool { return len(s.Setup) > 0 }},
	{FeatureService, func(s Spec) bool { return len(s.Services) > 0 }},
	{FeatureImageCommand, anyService(Service.RunsImageCommand)},
	{FeatureReadyPort, anyService(func(service Service) bool { return service.ReadyPort != 0 })},
	{FeatureRestartPolicy, anyService(func(service Service) bool { return service.Restart != "" })},
	{FeatureRedeploy, func(s Spec) bool { return s.Redeploy != nil }},
	{FeatureExec, nil},
	{FeatureExecSecrets, nil},
	{FeatureTunnel, nil},
	{FeatureFindByName, nil},
	{FeatureFindByLabels, nil},
	{FeatureRegion, nil},
	{FeaturePrivateAddress, nil},
	{FeatureImageDigest, nil},
	{FeatureConnectCommand, nil},
	{FeatureServiceStatus, nil},
}

func anyPort(matches func(Port) bool) func(Spec) bool {
	return func(s Spec) bool { return slices.ContainsFunc(s.Network.Ports, matches) }
}

func anyService(matches func(Service) bool) func(Spec) bool {
	return func(s Spec) bool { return slices.ContainsFunc(s.Services, matches) }
}

// Features lists every feature but those of extensions.
func Features() (all []Feature) {
	for _, feature := range features {
		all = append(all, feature.Feature)
	}
	return all
}

// Features lists the features that a spec asks for, those of its extensions included.
func (s Spec) Features() (used []Feature) {
	for _, feature := range features {
		if feature.usedBy != nil && feature.usedBy(s) {
			used = append(used, feature.Feature)
		}
	}
	for _, extension := range s.Extensions {
		used = append(used, extension.Feature())
	}
	return used
}

// Attribute returns the attribute that the feature concerns.
func (f Feature) Attribute() string {
	attribute, _, _ := strings.Cut(string(f), " ")
	return attribute
}

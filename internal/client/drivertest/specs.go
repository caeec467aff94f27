package drivertest

import (
	"time"

	"terraform-provider-sandbox/internal/client/driver"
)

// Specs gives, for each feature of a sandbox, a spec that asks for it.
func Specs() map[driver.Feature]driver.Spec {
	return map[driver.Feature]driver.Spec{
		driver.FeatureImage:          {Boot: driver.Boot{Kind: driver.BootImage, Image: "debian:13"}},
		driver.FeatureTemplate:       {Boot: driver.Boot{Kind: driver.BootTemplate}},
		driver.FeatureCheckpoint:     {Boot: driver.Boot{Kind: driver.BootCheckpoint}},
		driver.FeatureCheckpointName: {Boot: driver.Boot{Kind: driver.BootCheckpoint, Checkpoint: driver.CheckpointRef{Name: "a"}}},
		driver.FeatureFork:           {Boot: driver.Boot{Kind: driver.BootFork}},
		driver.FeatureNoTTL:          {Lifetime: driver.Lifetime{TTL: driver.Forever}},
		driver.FeatureStop:           {Lifetime: driver.Lifetime{OnExpiry: driver.ExpiryStop}},
		driver.FeatureRestart:        {Lifetime: driver.Lifetime{OnExpiry: driver.ExpiryRestart}},
		driver.FeatureIdleTimeout:    {Lifetime: driver.Lifetime{IdleTimeout: time.Minute}},
		driver.FeatureMicroVM:        {Isolation: driver.MicroVM},
		driver.FeatureCPU:            {CPU: 1},
		driver.FeatureMemory:         {Memory: 2 << 30},
		driver.FeaturePrivateNetwork: {Network: driver.Network{Private: true}},
		driver.FeatureAllowedEgress:  {Network: driver.Network{AllowedEgress: []string{}}},
		driver.FeaturePublicPort:     {Network: driver.Network{Ports: []driver.Port{{Number: 8080}}}},
		driver.FeatureSubdomain:      {Network: driver.Network{Ports: []driver.Port{{Number: 8080, Subdomain: "a"}}}},
		driver.FeatureHostPort:       {Network: driver.Network{Ports: []driver.Port{{Number: 8080, HostPort: 8080}}}},
		driver.FeatureVariables:      {Variables: driver.Variables{Plain: map[string]string{"A": "1"}}},
		driver.FeatureReferences:     {Variables: driver.Variables{References: map[string]string{"A": "shared.A"}}},
		driver.FeatureSecrets:        {Variables: driver.Variables{Secret: map[string]string{"A": "1"}}},
		driver.FeatureWorkdir:        {Workdir: "/app"},
		driver.FeatureFiles:          {Files: []driver.File{{Path: "/a"}}},
		driver.FeatureLocalImage:     {Boot: driver.Boot{Kind: driver.BootImage, Image: "oci-archive:a.tar"}},
		driver.FeatureDisk:           {Disk: 1 << 30},
		driver.FeatureRenew:          {Renewable: true},
		driver.FeatureHostname:       {Network: driver.Network{Hostname: "a"}},
		driver.FeatureNetworkName:    {Network: driver.Network{Name: "a"}},
		driver.FeatureUser:           {User: "nobody"},
		driver.FeatureMount:          {Mounts: []driver.Mount{{VolumeID: "a", Path: "/a"}}},
		driver.FeatureRedeploy:       {Redeploy: &driver.Redeploy{}},
		driver.FeatureImageCommand:   {Services: []driver.Service{{Name: "a"}}},
		driver.FeatureReadyPort:      {Services: []driver.Service{{Name: "a", Argv: []string{"true"}, ReadyPort: 80}}},
		driver.FeatureRestartPolicy:  {Services: []driver.Service{{Name: "a", Argv: []string{"true"}, Restart: driver.RestartAlways}}},
		driver.FeatureSetup:          {Setup: []string{"true"}},
		driver.FeatureService:        {Services: []driver.Service{{Name: "a", Argv: []string{"true"}}}},
	}
}

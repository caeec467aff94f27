package clienttest

import (
	"time"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/files"
)

// Specs gives, for each feature of a sandbox, a spec that asks for it and no other.
func Specs() map[client.Feature]client.Spec {
	return map[client.Feature]client.Spec{
		client.FeatureImage:          {Boot: client.Boot{Kind: client.BootImage, Image: "debian:13"}},
		client.FeatureTemplate:       {Boot: client.Boot{Kind: client.BootTemplate}},
		client.FeatureCheckpoint:     {Boot: client.Boot{Kind: client.BootCheckpoint}},
		client.FeatureCheckpointName: {Boot: client.Boot{Kind: client.BootCheckpoint, Checkpoint: client.CheckpointRef{Name: "a"}}},
		client.FeatureKit:            {Kits: []client.Kit{{Ref: "sbx/shell"}}},
		client.FeatureServiceSecrets: {ServiceSecrets: map[string]string{"github": "1"}},
		client.FeatureEnvGroups:      {EnvGroups: []string{"shared"}},
		client.FeatureFork:           {Boot: client.Boot{Kind: client.BootFork}},
		client.FeatureNoTTL:          {Lifetime: client.Lifetime{TTL: client.Forever}},
		client.FeatureStop:           {Lifetime: client.Lifetime{OnExpiry: client.ExpiryStop}},
		client.FeatureRestart:        {Lifetime: client.Lifetime{OnExpiry: client.ExpiryRestart}},
		client.FeatureIdleTimeout:    {Lifetime: client.Lifetime{IdleTimeout: time.Minute}},
		client.FeatureMicroVM:        {Isolation: client.MicroVM},
		client.FeatureCPU:            {CPU: 1},
		client.FeatureMemory:         {Memory: 2 << 30},
		client.FeaturePrivateNetwork: {Network: client.Network{Private: true}},
		client.FeatureAllowedEgress:  {Network: client.Network{AllowedEgress: []string{}}},
		client.FeaturePublicPort:     {Network: client.Network{Ports: []client.Port{{Number: 8080}}}},
		client.FeatureVariables:      {Variables: client.Variables{Plain: map[string]string{"A": "1"}}},
		client.FeatureReferences:     {Variables: client.Variables{References: map[string]string{"A": "shared.A"}}},
		client.FeatureSecrets:        {Variables: client.Variables{Secret: map[string]string{"A": "1"}}},
		client.FeatureWorkdir:        {Workdir: "/app"},
		client.FeatureFiles:          {Files: []files.Entry{{Path: "/a"}}},
		client.FeatureSetup:          {Setup: []string{"true"}},
		client.FeatureService:        {Services: []client.Service{{Name: "a", Argv: []string{"true"}}}},
	}
}

// Package kubernetes is the driver for clusters that have the controller of kubernetes-sigs/agent-sandbox.
//
// A sandbox is a Sandbox object, whose pod starts with a loader that waits for the agent to be sent to it.
// Only the run that created the Sandbox sends it, so a pod that the controller makes again never gets past the loader.
package kubernetes

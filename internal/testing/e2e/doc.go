// Package e2e tests the provider's real binary under both CLIs, where a test needs what the
// in-process acceptance tests cannot give: signals, logs, saved plans, actions and the examples.
package e2e

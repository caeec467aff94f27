//go:build !linux

package local

// A plan made here is applied elsewhere, and checked again there.
func canLimit(string) bool { return true }

// Role gives nil: the platform's own processes run only on Linux.
func Role(string) func(args []string) error { return nil }

//go:build !unix

package store

// CheckOwner accepts anything: no store is ever made on this system.
func CheckOwner(...string) error { return nil }

//go:build !linux

package cgroup

// Own returns nothing: only Linux has cgroups.
func Own() Membership { return nil }

// CanLimit returns true: a plan made here is applied on Linux, and checked again there.
func CanLimit(string) bool { return true }

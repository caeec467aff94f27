//go:build !linux

package cli

// commands is empty: the local platform runs only on Linux.
var commands []command

// Package cgroup places the supervisor and its sandboxes in control groups, of either version.
//
// A sandbox's first process is born in its cgroups and never moved: moving a process makes the
// kernel wait for every processor, which would be a third of a boot.
package cgroup

// Limits are what a sandbox may use. Zero is no limit.
type Limits struct {
	CPU       float64
	Memory    int64
	Processes int64
}

// Membership gives the directory of a process's cgroup in each hierarchy, by controller.
type Membership map[string]string

// unified is the key of the version 2 hierarchy.
const unified = ""

package main

longest_lifetime := "2h"

enforcements := {"deadline", "idle"}

isolation_classes := {"microvm"}

private_network_allowed := true

public_ports := {8080}

references := {"PreviewDB.DATABASE_URL"}

secret_names := {"API_TOKEN", "DATABASE_URL"}

planned contains resource if {
	some resource in input.resource_changes
	resource.mode == "managed"
	resource.change.after != null
}

sandboxes[resource.address] := resource.change.after if {
	some resource in planned
	resource.type == "sandbox"
}

# What is unknown until apply cannot be reviewed, so it fails.
deny contains sprintf("%s: %s is not known until apply", [resource.address, name]) if {
	some resource in planned
	resource.type in {"sandbox", "sandbox_template"}
	some name in ["ttl", "ttl_enforcement", "isolation_class", "private_network", "public_port", "variable_references", "secret_names"]
	walk(resource.change.after_unknown[name], [_, true])
}

deny contains sprintf("%s: ttl is %v, and must be at most %s", [address, sandbox.ttl, longest_lifetime]) if {
	some address, sandbox in sandboxes
	not short_enough(sandbox.ttl)
}

short_enough(ttl) if time.parse_duration_ns(lower(ttl)) <= time.parse_duration_ns(longest_lifetime)

deny contains sprintf("%s: its lifetime is enforced by %s", [address, sandbox.ttl_enforcement]) if {
	some address, sandbox in sandboxes
	not sandbox.ttl_enforcement in enforcements
}

deny contains sprintf("%s: on_expiry = \"restart\" never ends", [address]) if {
	some address, sandbox in sandboxes
	sandbox.on_expiry == "restart"
}

deny contains sprintf("%s: the isolation class %s is too weak", [address, sandbox.isolation_class]) if {
	some address, sandbox in sandboxes
	not sandbox.isolation_class in isolation_classes
}

deny contains sprintf("%s: may not join the private network", [address]) if {
	not private_network_allowed
	some address, sandbox in sandboxes
	sandbox.private_network
}

deny contains sprintf("%s: port %d may not be public", [address, port.number]) if {
	some address, sandbox in sandboxes
	some port in sandbox.public_port
	not port.number in public_ports
}

# Templates have references too, and so does the template in a sandbox.
deny contains sprintf("%s: %s may not refer to %s", [resource.address, name, reference]) if {
	some resource in planned
	resource.type in {"sandbox", "sandbox_template"}
	some holder in [resource.change.after, object.get(resource.change.after, "template", null)]
	some name, reference in holder.variable_references
	not reference in references
}

deny contains sprintf("%s: the secret %s is not approved", [address, name]) if {
	some address, sandbox in sandboxes
	some name in sandbox.secret_names
	not name in secret_names
}

locals {
  manifest = provider::sandbox::idyl_decode(file("${path.module}/sandbox.yaml"))
}

# Runs an IDYL manifest on any platform that boots images, local included.
resource "sandbox" "from_manifest" {
  name            = local.manifest.name
  image           = local.manifest.image
  ttl             = local.manifest.ttl
  isolation_class = local.manifest.isolation_class
  cpu             = local.manifest.cpu
  memory          = local.manifest.memory

  service {
    name = "main"
    argv = local.manifest.argv
  }
}

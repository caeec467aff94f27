resource "sandbox" "database" {}

ephemeral "sandbox_tunnel" "postgres" {
  sandbox_id = sandbox.database.id
  port       = 5432
}

# A provider block can take the address in the same way.
resource "terraform_data" "migrate" {
  provisioner "local-exec" {
    command     = "echo migrating through $ADDRESS"
    environment = { ADDRESS = ephemeral.sandbox_tunnel.postgres.address }
  }
}

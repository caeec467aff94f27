resource "sandbox" "builder" {
  ttl   = "10m"
  setup = ["mkdir /data && seq 1 1000 > /data/seed"]
}

# Captured again when the builder's setup changes, and not when the builder expires.
resource "sandbox_checkpoint" "seeded" {
  name   = "seeded"
  source = sandbox.builder
}

resource "sandbox" "copy" {
  count      = 2
  checkpoint = sandbox_checkpoint.seeded
  setup      = ["test -s /data/seed"]
}

resource "sandbox" "builder" {}

# Usually another configuration captures it.
resource "sandbox_checkpoint" "seeded" {
  name   = "seeded"
  source = sandbox.builder
}

data "sandbox_checkpoint" "seeded" {
  name       = "seeded"
  depends_on = [sandbox_checkpoint.seeded]
}

resource "sandbox" "copy" {
  checkpoint = data.sandbox_checkpoint.seeded
}

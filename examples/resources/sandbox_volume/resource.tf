resource "sandbox_volume" "uploads" {
  name = "uploads"
}

# The files outlive each replacement of this sandbox.
resource "sandbox" "web" {
  mount {
    volume_id = sandbox_volume.uploads.id
    path      = "/srv/uploads"
  }
}

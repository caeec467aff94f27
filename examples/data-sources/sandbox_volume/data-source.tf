resource "sandbox_volume" "fixtures" {
  name = "fixtures"
}

# In another configuration, the name is enough.
data "sandbox_volume" "fixtures" {
  name = sandbox_volume.fixtures.name
}

resource "sandbox" "test" {
  mount {
    volume_id = data.sandbox_volume.fixtures.id
    path      = "/fixtures"
    read_only = true
  }
}

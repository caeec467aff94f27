import {
  to       = sandbox_volume.uploads
  identity = { id = "vol-4k7qzj2m5x6a3bcd" }
}

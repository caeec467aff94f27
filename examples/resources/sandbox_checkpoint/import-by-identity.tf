import {
  to       = sandbox_checkpoint.seeded
  identity = { id = "ID" }
}

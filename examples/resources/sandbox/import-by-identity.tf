import {
  to       = sandbox.worker
  identity = { id = "ID" }
}

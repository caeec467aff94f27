resource "sandbox" "app" {
  service {
    name    = "worker"
    command = "echo ready for work; exec sleep 3600"
  }
}

data "sandbox_logs" "worker" {
  sandbox_id = sandbox.app.id
  service    = "worker"
}

output "logs" {
  value = data.sandbox_logs.worker.output
}

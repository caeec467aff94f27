resource "sandbox" "app" {
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.sandbox_exec.disk_usage]
    }
  }
  name = "app"
}

# Also on demand: terraform apply -invoke action.sandbox_exec.disk_usage
action "sandbox_exec" "disk_usage" {
  config {
    sandbox_id = sandbox.app.id
    argv       = ["df", "-h", "/"]
  }
}

terraform {
  required_providers {
    sandbox = { source = "terraform.local/local/sandbox" }
  }
}

variable "greeting" {
  type = string
}

resource "sandbox" "app" {
  ttl       = "5m"
  variables = { GREETING = var.greeting }
  setup     = ["echo \"$GREETING\" > /greeting"]
}

resource "sandbox_exec" "check" {
  sandbox_id     = sandbox.app.id
  command        = "cat /greeting"
  capture_output = true
}

variable "api_token" {
  type      = string
  ephemeral = true # Keeps it out of saved plans too.
}

resource "sandbox" "worker" {
  name    = "pr-42"
  ttl     = "2h"
  workdir = "/app"

  variables            = { QUEUE = "previews" }
  variables_wo         = { API_TOKEN = var.api_token }
  variables_wo_version = 1

  file {
    path    = "/app/worker.sh"
    mode    = "0755"
    content = <<-SH
      #!/bin/sh
      while :; do date > state/heartbeat; sleep 1; done
    SH
  }

  setup = ["mkdir state"]

  service {
    name          = "worker"
    command       = "./worker.sh"
    ready_command = "test -s state/heartbeat"
  }
}

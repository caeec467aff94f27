resource "sandbox_template" "a" {
  name      = "tools"
  workdir   = "/work"
  variables = { BUILD = "1" }
  steps     = ["touch built"]
}

resource "sandbox" "a" {
  name                 = "web"
  labels               = { team = "web" }
  template             = sandbox_template.a
  ttl                  = "2h"
  on_expiry            = "stop"
  idle_timeout         = "30m"
  private_network      = true
  allowed_egress       = []
  variables            = { A = "1" }
  variables_wo         = { TOKEN = "not in state" }
  variables_wo_version = 1
  setup                = ["true"]

  file {
    path    = "/work/text"
    content = "text"
    mode    = "0600"
  }
  service {
    name = "sleeper"
    argv = ["sleep", "600"]
  }
  public_port {
    number = 8080
  }
  timeouts {
    create = "5m"
  }
}

resource "sandbox_checkpoint" "a" {
  name     = "seeded"
  source   = sandbox.a
  triggers = { version = "1" }
}

resource "sandbox" "copy" {
  checkpoint = sandbox_checkpoint.a
}

resource "sandbox" "fork" {
  fork_of = sandbox.a
}

resource "sandbox_exec" "a" {
  sandbox_id     = sandbox.a.id
  command        = "cat text"
  capture_output = true
}

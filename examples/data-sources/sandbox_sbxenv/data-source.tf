variable "use_kits" {
  description = "Only Docker has kits."
  type        = bool
  default     = false
}

# Beside it, sbxenv.yaml:
#
#   schemaVersion: "1"
#   agent: shell
#   args:
#     mode: { default: development }
#   workspace: ./app
#   env:
#     APP_MODE: ${{ env.args.mode }}
data "sandbox_sbxenv" "project" {
  paths  = [path.module]
  args   = { mode = "production" }
  ignore = ["lifecycle"]
}

resource "sandbox" "project" {
  name      = data.sandbox_sbxenv.project.name
  variables = data.sandbox_sbxenv.project.variables
  cpu       = data.sandbox_sbxenv.project.cpu
  memory    = data.sandbox_sbxenv.project.memory
  workdir   = "/workspace"
  setup     = ["sh start.sh | grep production"]

  file {
    source = data.sandbox_sbxenv.project.workspace
    path   = "/workspace"
  }

  dynamic "kit" {
    for_each = var.use_kits ? data.sandbox_sbxenv.project.kits : []
    content {
      ref  = kit.value.ref
      args = kit.value.args
    }
  }
}

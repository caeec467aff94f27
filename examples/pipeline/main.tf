terraform {
  required_providers {
    sandbox = { source = "terraform.local/local/sandbox" }
  }
}

variable "shards" {
  type    = number
  default = 3
}

resource "sandbox" "build" {
  ttl     = "15m"
  workdir = "/project"
  setup   = ["sh build.sh"]

  file {
    source = "${path.module}/project"
    path   = "/project"
  }
}

resource "sandbox_checkpoint" "built" {
  source = sandbox.build
}

resource "sandbox" "shard" {
  count      = var.shards
  checkpoint = sandbox_checkpoint.built
  ttl        = "15m"
  workdir    = "/project"
}

# A failing shard fails the apply, and its report is still downloaded.
resource "sandbox_exec" "test" {
  count      = var.shards
  sandbox_id = sandbox.shard[count.index].id
  argv       = ["sh", "run-tests.sh", count.index, var.shards]
  timeout    = "10m"

  download {
    path        = "/project/report.tap"
    destination = "${path.root}/reports/shard-${count.index}.tap"
  }
}

terraform {
  required_providers {
    sandbox = { source = "terraform.local/local/sandbox" }
  }
}

locals {
  own_database = var.database_reference == null
}

resource "sandbox_template" "tools" {
  steps = [file("${path.module}/install.sh")]
}

module "seed" {
  source   = "./seed"
  count    = local.own_database && var.seed_checkpoint == null ? 1 : 0
  template = sandbox_template.tools
  sql      = "${path.module}/app/seed.sql"
}

resource "sandbox" "database" {
  count           = local.own_database ? 1 : 0
  name            = "${var.name}-database"
  checkpoint      = var.seed_checkpoint == null ? module.seed[0].checkpoint : { id = null, name = var.seed_checkpoint }
  ttl             = var.ttl
  private_network = true

  service {
    name          = "postgres"
    command       = "su postgres -c '/data/bin/postgres -D /data/cluster'"
    ready_command = "/data/bin/pg_isready --host 127.0.0.1"
  }
}

resource "sandbox" "web" {
  name            = var.name
  template        = sandbox_template.tools
  ttl             = var.ttl
  private_network = true

  variables = local.own_database ? {
    DATABASE_URL = "postgresql://postgres@${sandbox.database[0].private_address}/postgres"
    } : {
    # A database service is shared, so each preview keeps to a schema of its own.
    PGOPTIONS = "-c search_path=${replace(var.name, "-", "_")}"
  }
  variable_references = local.own_database ? {} : { DATABASE_URL = var.database_reference }
  setup = local.own_database ? [] : [
    "psql \"$DATABASE_URL\" -v ON_ERROR_STOP=1 -c 'create schema if not exists ${replace(var.name, "-", "_")}' -f /srv/app/seed.sql",
  ]

  file {
    source = "${path.module}/app"
    path   = "/srv/app"
    # A fixed hash keeps a push from replacing the sandbox. sandbox_exec.deploy sends the changes.
    source_hash = "first version"
  }

  service {
    name          = "web"
    argv          = ["python3", "/srv/app/server.py"]
    ready_command = "curl --fail --silent localhost:8080/started"
  }

  public_port {
    number    = 8080
    subdomain = var.name
  }
}

resource "sandbox_exec" "deploy" {
  sandbox_id = sandbox.web.id
  timeout    = "2m"
  command    = <<-SH
    set -e
    if diff -r /srv/app /srv/next > /dev/null; then rm -r /srv/next; exit; fi
    before=$(curl --silent localhost:8080/started)
    rm -rf /srv/previous && mv /srv/app /srv/previous && mv /srv/next /srv/app
    kill -HUP "$(cat /run/web.pid)"
    until now=$(curl --fail --silent localhost:8080/started) && [ "$now" != "$before" ]; do
      if ! kill -0 "$(cat /run/web.pid)" 2> /dev/null; then
        # The next apply starts the service before it deploys, so it must find a version that works.
        rm -r /srv/app && mv /srv/previous /srv/app
        echo "The new version died at start. The sandbox_logs data source shows why." >&2
        exit 1
      fi
      sleep 0.05
    done
  SH

  file {
    source = "${path.module}/app"
    path   = "/srv/next"
  }
}

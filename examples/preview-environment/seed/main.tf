terraform {
  required_providers {
    sandbox = { source = "terraform.local/local/sandbox" }
  }
}

variable "template" {
  description = "A sandbox_template that has PostgreSQL."
}

variable "sql" {
  description = "The file that fills the database."
  type        = string
}

resource "sandbox" "seeder" {
  name     = "seeder"
  template = var.template
  ttl      = "15m"

  file {
    source = var.sql
    path   = "/data/seed.sql"
  }

  setup = [
    "ln -s \"$(ls -d /usr/lib/postgresql/*/bin | sort -V | tail -n 1)\" /data/bin && chown postgres /data",
    <<-SH
      su postgres -c '
        set -e
        cd /data
        bin/initdb --auth trust --encoding UTF8 --no-locale cluster
        printf "%s\n" "listen_addresses = '"'*'"'" "unix_socket_directories = '"'/tmp'"'" >> cluster/postgresql.conf
        echo "host all all samenet trust" >> cluster/pg_hba.conf
        bin/pg_ctl --pgdata cluster --log log start
        bin/psql --host /tmp -v ON_ERROR_STOP=1 --file seed.sql
        bin/pg_ctl --pgdata cluster stop
      '
    SH
  ]
}

# Captured again when the SQL changes, and not when the seeder expires.
resource "sandbox_checkpoint" "seeded" {
  source = sandbox.seeder
}

output "checkpoint" {
  value = { id = sandbox_checkpoint.seeded.id, name = sandbox_checkpoint.seeded.name }
}

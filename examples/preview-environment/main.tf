terraform {
  required_providers {
    sandbox = { source = "terraform.local/local/sandbox" }
  }
}

provider "sandbox" {
  default_labels = { preview = var.name }

  local {
    ingress {
      listen = var.listen
      url    = var.url
    }
  }
}

resource "sandbox_volume" "data" {
  name = "${var.name}-data"
}

resource "sandbox" "db" {
  image           = var.images.postgres
  private_network = true
  network_name    = var.name
  hostname        = "db"
  ttl             = var.ttl
  renew_triggers  = { commit = var.commit }
  variables_wo    = { POSTGRES_PASSWORD = var.password }

  mount {
    volume_id = sandbox_volume.data.id
    path      = "/var/lib/postgresql/data"
  }

  service {
    name          = "postgres"
    ready_command = "pg_isready --host 127.0.0.1" # Its port opens before it has recovered from a crash.
    restart       = "on_failure"
  }
}

# The image reads POSTGRES_PASSWORD only while its volume is empty.
resource "sandbox_exec" "password" {
  sandbox_id   = sandbox.db.id
  triggers     = { version = var.password_version }
  variables_wo = { PASSWORD = var.password }
  argv         = ["psql", "--username", "postgres", "--set", "ON_ERROR_STOP=1"]
  stdin        = "\\getenv password PASSWORD\nalter user postgres password :'password';"
}

resource "sandbox" "cache" {
  image           = var.images.redis
  private_network = true
  network_name    = var.name
  hostname        = "cache"
  ttl             = var.ttl
  renew_triggers  = { commit = var.commit }

  service {
    name       = "redis"
    args       = ["--maxmemory", "64mb"]
    ready_port = 6379
    restart    = "on_failure"
  }
}

resource "sandbox_template" "dependencies" {
  image   = var.images.python
  workdir = "/app"
  steps   = ["pip install --requirement requirements.txt"]

  file {
    source = "${path.module}/app/requirements.txt"
    path   = "/app/"
  }
}

resource "sandbox" "api" {
  template        = sandbox_template.dependencies
  user            = "nobody"
  private_network = true
  network_name    = var.name
  hostname        = "api"
  ttl             = var.ttl
  renew_triggers  = { commit = var.commit }
  depends_on      = [sandbox_exec.password]

  variables = {
    DATABASE_HOST = sandbox.db.private_host
    CACHE_HOST    = sandbox.cache.private_host
    TITLE         = var.title
  }
  variables_wo         = { DATABASE_PASSWORD = var.password }
  variables_wo_version = var.password_version

  file {
    source = "${path.module}/app"
    path   = "/app"
    git    = "files"
  }

  setup = ["python3 migrate.py"]

  redeploy {
    steps = ["python3 migrate.py"]
  }

  service {
    name       = "api"
    argv       = ["python3", "server.py"]
    ready_port = 8000
    restart    = "on_failure"
  }
}

resource "sandbox" "web" {
  image           = var.images.nginx
  private_network = true
  network_name    = var.name
  ttl             = var.ttl
  renew_triggers  = { commit = var.commit }

  # nginx looks a name up only as it starts. With the address here, a new one redeploys it.
  file {
    path    = "/etc/nginx/conf.d/default.conf"
    content = templatefile("${path.module}/nginx.conf", { api = sandbox.api.private_address })
  }

  redeploy {}

  service {
    name       = "nginx"
    ready_port = 80
    restart    = "on_failure"
  }

  public_port {
    number    = 80
    subdomain = var.name
  }
}

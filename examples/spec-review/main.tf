terraform {
  required_providers {
    sandbox = { source = "terraform.local/local/sandbox" }
  }
}

# A plan of new resources needs no credentials.
provider "sandbox" {
  platform = "railway"
}

variable "ttl" {
  default = "30m"
}

variable "ports" {
  type    = list(number)
  default = [8080]
}

variable "database" {
  default = "PreviewDB.DATABASE_URL"
}

variable "api_token" {
  ephemeral = true
  default   = "placeholder"
}

resource "sandbox" "web" {
  ttl                 = var.ttl
  private_network     = true
  variable_references = { DATABASE_URL = var.database }
  variables_wo        = { API_TOKEN = var.api_token }

  dynamic "public_port" {
    for_each = var.ports
    content {
      number = public_port.value
    }
  }
}

terraform {
  required_providers {
    sandbox = { source = "terraform.local/local/sandbox" }
  }
}

provider "sandbox" {
  platform = "local"

  local {
    environment = "pr-42"
  }
}

resource "sandbox" "web" {
  name = "pr-42"
}

data "sandbox" "preview" {
  name       = "pr-42"
  depends_on = [sandbox.web]
}

output "expires_at" {
  value = data.sandbox.preview.expires_at
}

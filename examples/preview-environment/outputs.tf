output "url" {
  value = sandbox.web.urls["80"]
}

output "connect_command" {
  value = sandbox.api.connect_command
}

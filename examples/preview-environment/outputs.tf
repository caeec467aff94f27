output "url" {
  value = sandbox.web.urls["8080"]
}

output "connect_command" {
  value = sandbox.web.connect_command
}

output "seed_checkpoint" {
  value = one(module.seed[*].checkpoint.name)
}

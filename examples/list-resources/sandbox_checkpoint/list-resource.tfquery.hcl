list "sandbox_checkpoint" "all" {
  provider = sandbox
}

list "sandbox" "running" {
  provider = sandbox

  config {
    status = "running"
  }
}

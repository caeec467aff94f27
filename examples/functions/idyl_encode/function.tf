# For "idyl apply -f".
output "manifest" {
  value = provider::sandbox::idyl_encode({
    name            = "review-42"
    subnet          = "my-subnet"
    image           = "debian:13"
    ttl             = "45m"
    argv            = ["sleep", "infinity"]
    isolation_class = "microvm"
  })
}

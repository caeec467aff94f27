data "sandbox_list" "previews" {
  status = "running"
  labels = { purpose = "preview" }
}

output "urls" {
  value = { for found in data.sandbox_list.previews.sandboxes : found.id => found.urls }
}

data "sandbox_checkpoint_list" "all" {}

output "names" {
  value = data.sandbox_checkpoint_list.all.checkpoints[*].name
}

terraform {
  required_providers {
    sandbox = { source = "terraform.local/local/sandbox" }
  }
}

# 1. Build a template. An equal recipe is built only once.
resource "sandbox_template" "tools" {
  workdir = "/work"
  steps = [
    "printf '#!/bin/sh\\nsort -n | tail -n 1\\n' > /work/largest",
    "chmod +x /work/largest",
  ]
}

# 2. Boot a sandbox from it, and prepare some data.
resource "sandbox" "builder" {
  name     = "builder"
  template = sandbox_template.tools
  setup    = ["seq 1 50000 > numbers"]
}

# 3. Run a command in it.
resource "sandbox_exec" "look_around" {
  sandbox_id     = sandbox.builder.id
  command        = "echo \"I am $(id -un) on $(uname -n), and /home holds $(ls -A /home | wc -l) entries.\""
  capture_output = true
}

# 4. Checkpoint its files.
resource "sandbox_checkpoint" "prepared" {
  source = sandbox.builder
}

# 5. Boot copies. Each changes the data, and sees only its own change.
resource "sandbox" "copy" {
  count      = 3
  name       = "copy-${count.index}"
  checkpoint = sandbox_checkpoint.prepared
  workdir    = "/work"
  variables  = { EXTRA = 60000 + count.index }
  setup      = ["echo $EXTRA >> numbers"]
}

resource "sandbox_exec" "largest" {
  count          = 3
  sandbox_id     = sandbox.copy[count.index].id
  command        = "echo \"$(wc -l < numbers) numbers, the largest $(./largest < numbers)\""
  capture_output = true
}

output "report" {
  value = join("", concat(
    ["builder: ${sandbox_exec.look_around.stdout}"],
    [for index, run in sandbox_exec.largest : "copy-${index}:  ${run.stdout}"],
  ))
}

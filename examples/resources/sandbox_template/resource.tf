resource "sandbox_template" "tools" {
  workdir   = "/opt/tools"
  variables = { VERSION = "1.4.0" }
  steps = [
    "mkdir bin",
    "echo $VERSION > VERSION",
  ]
}

resource "sandbox" "with_tools" {
  template = sandbox_template.tools
  setup    = ["grep 1.4.0 VERSION"]
}

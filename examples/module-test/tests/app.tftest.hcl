provider "sandbox" {
  platform = "local"
}

variables {
  greeting = "hello"
}

run "the_plan_has_a_deadline" {
  command = plan

  assert {
    condition     = sandbox.app.ttl_enforcement == "deadline"
    error_message = "The sandbox must end by itself."
  }
}

run "setup_writes_the_greeting" {
  assert {
    condition     = sandbox_exec.check.stdout == "hello\n"
    error_message = "Setup did not write the greeting."
  }
}

resource "sandbox" "ci" {
  workdir = "/work"
}

resource "sandbox_exec" "report" {
  sandbox_id     = sandbox.ci.id
  command        = "sort names | tee sorted"
  timeout        = "5m"
  capture_output = true

  file {
    path    = "/work/names"
    content = "pear\napple\n"
  }

  download {
    path        = "/work/sorted"
    destination = "${path.root}/reports/sorted.txt"
  }
}

output "sorted" {
  value = sandbox_exec.report.stdout
}

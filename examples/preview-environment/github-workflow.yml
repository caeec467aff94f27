# Copy to .github/workflows/preview.yml. It expects this module in preview/, with a backend that has
# workspaces, and a release zip of the provider in the mirror layout under preview/plugins/.
name: Preview

on:
  pull_request:
    types: [opened, reopened, synchronize, closed]

# One run at a time for each pull request, and none is cancelled in mid-apply.
concurrency:
  group: preview-${{ github.event.number }}
  cancel-in-progress: false

permissions:
  contents: read

jobs:
  preview:
    # A fork's code must not run on your machine, and gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    # The one machine that serves the previews.
    runs-on: self-hosted
    defaults:
      run:
        working-directory: preview
    env:
      TF_INPUT: "0"
      TF_VAR_name: pr-${{ github.event.number }}
      TF_VAR_commit: ${{ github.event.pull_request.head.sha }}
      TF_VAR_password: ${{ secrets.PREVIEW_PASSWORD }}
      TF_VAR_listen: 0.0.0.0:8080
      TF_VAR_url: http://*.preview.example.com:8080
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      - run: |
          terraform init -plugin-dir plugins
          terraform workspace select -or-create "$TF_VAR_name"
      # Dependencies are built first, so that the preview stays up if they do not install.
      - if: github.event.action != 'closed'
        run: |
          terraform apply -auto-approve -target sandbox_template.dependencies
          terraform apply -auto-approve
          echo "Preview: $(terraform output -raw url)" >> "$GITHUB_STEP_SUMMARY"
      - if: github.event.action == 'closed'
        run: |
          terraform destroy -auto-approve
          terraform workspace select default
          terraform workspace delete "$TF_VAR_name"

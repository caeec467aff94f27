provider "sandbox" {
  reference_values = { "Postgres.DATABASE_URL" = "postgres://localhost/app" }
}

locals {
  # Usually file(".env.preview").
  env = provider::sandbox::dotenv(<<-ENV
    DOCS=README.MD
    DATABASE_URL=Postgres.DATABASE_URL
  ENV
  , "Postgres")
}

resource "sandbox" "app" {
  variables           = local.env.variables           # { DOCS = "README.MD" }
  variable_references = local.env.variable_references # { DATABASE_URL = "Postgres.DATABASE_URL" }
}

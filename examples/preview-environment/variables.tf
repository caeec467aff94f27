variable "name" {
  description = "The preview's name, such as pr-42."
  type        = string
  default     = "preview"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,38}[a-z0-9]$", var.name))
    error_message = "Use up to 40 lower-case letters, digits and hyphens."
  }
}

variable "ttl" {
  description = "How long the preview lives if nobody destroys it."
  type        = string
  default     = "2h"
}

variable "seed_checkpoint" {
  description = "The seed_checkpoint output of an earlier preview, to start from its data without seeding again."
  type        = string
  default     = null
}

variable "database_reference" {
  description = "A database service to use in place of a sandbox, such as Postgres.DATABASE_URL on Railway."
  type        = string
  default     = null
}

variable "name" {
  description = "The preview's name and subdomain, such as pr-42."
  type        = string
  default     = "preview"
}

variable "commit" {
  description = "The commit that is deployed. Each new one starts the ttl again."
  type        = string
  default     = "none"
}

variable "ttl" {
  description = "How long the preview lives after its last push. Its volume stays until a destroy."
  type        = string
  default     = "72h"
}

variable "password" {
  description = "The database's password."
  type        = string
  ephemeral   = true
}

variable "password_version" {
  description = "Raise it with each new password."
  type        = number
  default     = 1
}

variable "title" {
  description = "The page's heading."
  type        = string
  default     = "Guest book"
}

variable "listen" {
  description = "The address of the ingress that all previews share. 0.0.0.0:8080 opens it to other machines."
  type        = string
  default     = "127.0.0.1:8080"
}

variable "url" {
  description = "Where people reach the ingress, such as https://*.preview.example.com."
  type        = string
  default     = null
}

variable "images" {
  description = "The images that the preview runs."
  type        = object({ postgres = string, redis = string, python = string, nginx = string })
  default     = { postgres = "postgres:17", redis = "redis:8", python = "python:3.13-slim", nginx = "nginx:1.28" }
}

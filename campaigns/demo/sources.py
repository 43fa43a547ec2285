"""The files of the sample repositories."""

from string import Template

ENVIRONMENTS = ("dev", "preview", "staging", "prod")
PROVIDERS = {"hashicorp/random": ("3.6.3", "3.9.0"), "hashicorp/null": ("3.3.0",)}

_SERVICE = Template("""\
terraform {
  required_providers {
    random = {
      source  = "hashicorp/random"
      version = ">= 3.0"
    }
  }
}

variable "environment" {
  type = string
}

resource "random_pet" "$host" {
  prefix = var.environment
}

resource "random_password" "database" {
  length = 24
}
""")
# The second release renames a resource and ships no moved block.
SERVICE_RELEASES = {
    "v1.0.0": {"main.tf": _SERVICE.substitute(host="agent-host")},
    "v2.0.0": {"main.tf": _SERVICE.substitute(host="agent_host")},
}

VERSIONS = Template("""\
terraform {
  backend "local" {
    path = $state
  }

  required_providers {
    random = {
      source  = "hashicorp/random"
      version = "~> 3.6.3"
    }
    null = {
      source  = "hashicorp/null"
      version = "~> 3.3"
    }
  }
}
""")

MAIN = Template("""\
module "service" {
  source      = "$service?ref=v1.0.0"
  environment = "$environment"
}

# Replaced in every plan, so this environment never plans clean.
resource "null_resource" "warm_cache" {
  triggers = {
    always_run = timestamp()
  }
}
""")

"""The files of the sample repositories."""

from string import Template

ENVIRONMENTS = ("dev", "preview", "staging", "prod")
PROVIDERS = {"hashicorp/random": ("3.6.3", "3.9.0"), "hashicorp/null": ("3.2.4", "3.3.0")}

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
_MOVED = "moved {\n  from = random_pet.agent-host\n  to   = random_pet.agent_host\n}\n"
# The second release renames a resource, and only the third ships a moved block.
SERVICE_RELEASES = {
    "v1.0.0": {"main.tf": _SERVICE.substitute(host="agent-host")},
    "v2.0.0": {"main.tf": _SERVICE.substitute(host="agent_host")},
    "v2.1.0": {"main.tf": _SERVICE.substitute(host="agent_host"), "moved.tf": _MOVED},
}

_QUEUE = Template("""\
terraform {
  required_providers {
    null = {
      source  = "hashicorp/null"
      version = "$null"
    }
  }
}

variable "name" {
  type = string
}
$more
resource "null_resource" "queue" {
  triggers = {
    name = var.name
  }
}
""")
_FORCE_DESTROY = """
variable "force_destroy" {
  type    = bool
  default = false
}
"""
# The second release drops an input, and needs a provider that the first rules out.
QUEUE_RELEASES = {
    "v1.0.0": {"main.tf": _QUEUE.substitute(null="~> 3.2.4", more=_FORCE_DESTROY)},
    "v2.0.0": {"main.tf": _QUEUE.substitute(null=">= 3.3.0", more="")},
}

_LABELS = Template("""\
variable "environment" {
  type = string
}
$more
output "tags" {
  value = $tags
}
""")
_EXTRA = """
variable "extra" {
  type    = map(string)
  default = {}
}
"""
_TAGS = "{ environment = var.environment }"
# The second release is harmless. The demo's rule takes it.
LABELS_RELEASES = {
    "v1.0.0": {"main.tf": _LABELS.substitute(more="", tags=_TAGS)},
    "v1.1.0": {
        "main.tf": _LABELS.substitute(more=_EXTRA, tags=f"merge(var.extra, {_TAGS})"),
        "CHANGELOG.md": "# Changelog\n\n## v1.1.0\n\n- The new input `extra` adds tags of your own.\n",
    },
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
      version = "~> 3.2.4"
    }
  }
}
""")

MAIN = Template("""\
module "service" {
  source      = "$service?ref=v1.0.0"
  environment = "$environment"
}

module "queue" {
  source        = "$queue?ref=v1.0.0"
  name          = "orders-$environment"
  force_destroy = true
}

module "labels" {
  source      = "$labels?ref=v1.0.0"
  environment = "$environment"
}

output "tags" {
  value = module.labels.tags
}

# Replaced in every plan, so this environment never plans clean.
resource "null_resource" "warm_cache" {
  triggers = {
    always_run = timestamp()
  }
}
""")

SHOP = Template("""\
terraform {
  backend "local" {
    path = $state
  }
}

data "terraform_remote_state" "platform" {
  backend = "local"
  config  = { path = $platform_state }
}

module "labels" {
  source      = "$labels?ref=v1.0.0"
  environment = "$environment"
}

resource "terraform_data" "storefront" {
  input = {
    platform = data.terraform_remote_state.platform.outputs
    tags     = module.labels.tags
  }
}
""")

UNIT_ENVIRONMENTS = ("dev", "prod")

_NETWORK = """\
variable "environment" {
  type = string
}

resource "terraform_data" "network" {
  input = "net-${var.environment}"
}

output "id" {
  value = terraform_data.network.output
}
"""
_APP = """\
variable "network_id" {
  type = string
}

resource "terraform_data" "server" {
  triggers_replace = [var.network_id]
}
"""
_README = "# Catalog\n\nA network, and an app that runs in it.\n"
CATALOG_RELEASES = {
    "v1.0.0": {"network/main.tf": _NETWORK, "app/main.tf": _APP},
    "v1.1.0": {"network/main.tf": _NETWORK, "app/main.tf": _APP, "README.md": _README},
}

TERRAGRUNT_ROOT = Template("""\
locals {
  states = $states
}

remote_state {
  backend  = "local"
  config   = { path = "$${local.states}/$${path_relative_to_include()}/terraform.tfstate" }
  generate = { path = "backend.tf", if_exists = "overwrite_terragrunt" }
}
""")

TERRAGRUNT_ENVIRONMENT = Template("""\
locals {
  name    = "$name"
  catalog = "v1.0.0"
}
""")

UNIT = Template("""\
include "root" {
  path = find_in_parent_folders("root.hcl")
}

locals {
  environment = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
}

terraform {
  source = "$catalog//$name?ref=$${local.environment.catalog}"
}

$inputs""")

# In the order in which they are applied.
UNIT_INPUTS = {
    "network": "inputs = { environment = local.environment.name }\n",
    "app": """\
dependency "network" {
  config_path = "../network"
}

inputs = { network_id = dependency.network.outputs.id }
""",
}

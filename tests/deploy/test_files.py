"""What can be checked of deploy/ with no registry and no cluster."""

import json
import re
from pathlib import Path

import kubernetes_validate
import pytest
import typer
import yaml

from cluster.cli import serving, table_service

DEPLOY = Path(__file__).parents[2] / "deploy"
VERBS = {"pool": serving.pool, "worker": serving.worker, "tables": table_service.tables}
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
MANIFESTS = [
    manifest
    for name in yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_text())["resources"]
    for manifest in yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text())
]
COMMANDS = [
    json.loads(re.findall(r"^CMD (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[0]),
    *(it["command"] for it in SERVICES.values() if it["image"] == "topology-streams"),
    *(
        it["spec"]["template"]["spec"]["containers"][0]["args"]
        for it in MANIFESTS
        if "template" in it["spec"]
    ),
]


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda it: f"{it['kind']}-{it['metadata']['name']}")
def test_a_manifest_fits_the_schema_of_kubernetes(manifest):
    assert kubernetes_validate.validate(manifest, "1.34", strict=True)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda it: it[0])
def test_the_command_line_takes_each_command(command):
    verb, *arguments = command
    (app := typer.Typer()).command()(VERBS[verb])

    assert typer.main.get_command(app).make_context(verb, arguments).params


def test_compose_publishes_only_on_loopback_and_holds_no_secret():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    settings = [pair for service in SERVICES.values() for pair in service["environment"].items()]
    secrets = [value for name, value in settings if re.search("PASS|TOKEN|KEY", name)]

    assert ports and all(port.startswith("127.0.0.1:") for port in ports)
    assert secrets and all(re.fullmatch(r"\$\{\w+(:\?.*|:-)?\}", value) for value in secrets)

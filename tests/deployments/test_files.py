"""The deployment files, against Ray's schemas, our own settings and our own flags."""

import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from naim_ray.cli.flags import build_parser
from naim_ray.config import load_config
from naim_ray.serve.config import ServeConfig
from naim_ray.serve.startup import with_full_paths
from tests.support.tools import tool

ROOT = Path(__file__).parents[2]
DEPLOYMENTS = ROOT / "deployments"


def read(name):
    return yaml.safe_load((DEPLOYMENTS / name).read_text())


def test_the_cluster_meets_rays_schema_with_a_cpu_head_and_gpus_from_zero():
    from ray.autoscaler._private.util import prepare_config, validate_config

    cluster = read("../cluster.yaml")
    validate_config(prepare_config(cluster))
    kinds = cluster["available_node_types"]
    assert "GPU" not in kinds[cluster["head_node_type"]]["resources"]
    assert kinds["gpu"]["min_workers"] == 0 < kinds["gpu"]["max_workers"]
    assert cluster["provider"]["use_internal_ips"]
    assert all("ImageId" in kind["node_config"] for kind in kinds.values())
    assert "--env NVIDIA_VISIBLE_DEVICES=all" in cluster["docker"]["run_options"]
    [login] = cluster["initialization_commands"]
    assert login.endswith(cluster["docker"]["image"].partition("/")[0])


@pytest.mark.parametrize("name", ["serve.yaml", "kubernetes/ray-service.yaml"])
def test_a_serve_config_meets_serves_schema_and_ours(name):
    from ray.serve.schema import ServeDeploySchema

    document = read(name)
    config = yaml.safe_load(document["spec"]["serveConfigV2"]) if "spec" in document else document
    [application] = ServeDeploySchema.model_validate(config).applications
    assert with_full_paths(ServeConfig.parse(application.args)).decoder.min_replicas == 0


def test_kubernetes_commands_are_ones_that_naim_takes():
    _, script, *training = shlex.split(read("kubernetes/ray-job.yaml")["spec"]["entrypoint"])
    assert (ROOT / script.removeprefix("/opt/naim/")).is_file()
    pod = read("kubernetes/audit-schedule.yaml")["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    for words in ([Path(script).stem, *training], pod["containers"][0]["command"][1:]):
        args = build_parser().parse_args(words)
        flags = {key: value for key, value in vars(args).items() if "." in key}
        assert load_config(None, args.set, flags).run.out.startswith("s3://")


def test_rays_own_ports_are_never_public():
    for cluster in (
        read("kubernetes/ray-service.yaml")["spec"]["rayClusterConfig"],
        read("kubernetes/ray-job.yaml")["spec"]["rayClusterSpec"],
    ):
        assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
        assert (cluster["authOptions"]["mode"], cluster["rayVersion"]) == ("token", version("ray"))
    limit, ingress, _ = yaml.safe_load_all((DEPLOYMENTS / "kubernetes/ingress.yaml").read_text())
    assert limit["spec"]["buffering"]["maxRequestBodyBytes"] == ServeConfig().limits.body_bytes
    [rule] = ingress["spec"]["rules"]
    assert [path["backend"]["service"]["port"] for path in rule["http"]["paths"]] == [{"number": 8000}]
    assert rule["host"] in ingress["spec"]["tls"][0]["hosts"]


def test_the_dockerfile_copies_only_what_exists():
    lines = [line.split() for line in (DEPLOYMENTS / "Dockerfile").read_text().splitlines()]
    sources = [name for words in lines if words[:1] == ["COPY"] for name in words[1:-1]]
    assert "naim_ray" in sources
    assert [name for name in sources if not (ROOT / name).exists()] == []


def test_the_images_list_of_licences_names_nvidias_terms():
    listed = subprocess.check_output([sys.executable, ROOT / "scripts/licences.py"], text=True)
    assert re.search(r"^\| ray \| [\d.]+ \| Apache", listed, re.MULTILINE)
    assert sys.platform != "linux" or re.search(r"^\| nvidia-.*Proprietary", listed, re.MULTILINE)


def test_promtool_accepts_the_config_and_sees_the_alerts_fire():
    for words in (
        ["check", "config", "--syntax-only", DEPLOYMENTS / "monitoring/prometheus.yml"],
        ["check", "rules", DEPLOYMENTS / "monitoring/alerts.yml"],
        ["test", "rules", Path(__file__).with_name("alert_cases.yml")],
    ):
        subprocess.run([tool("promtool"), *words], check=True)

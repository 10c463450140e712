"""The manifests against a real API server, which has no nodes, and Compose's own parser."""

import json
import os
import secrets
import subprocess

import pytest
from processes import DEPLOY, eventually, free_ports, make_certificates, output, running

KUBERNETES = DEPLOY / "kubernetes"


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """The command's first words."""
    folder = tmp_path_factory.mktemp("kubernetes")
    make_certificates(folder)
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    store, peer, port = free_ports(3)
    etcd = f"""etcd --listen-peer-urls=http://127.0.0.1:{peer}
        --listen-client-urls=http://127.0.0.1:{store}
        --advertise-client-urls=http://127.0.0.1:{store}"""
    api_server = f"""kube-apiserver --etcd-servers=http://127.0.0.1:{store}
        --bind-address=127.0.0.1 --secure-port={port} --advertise-address=127.0.0.1
        --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24
        --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv
        --authorization-mode=RBAC --service-account-issuer=test
        --service-account-key-file=tls.key --service-account-signing-key-file=tls.key"""
    command = [
        *f"kubectl --kubeconfig=/dev/null --server=https://127.0.0.1:{port}".split(),
        *(f"--token={token}", f"--certificate-authority={folder}/ca.crt"),
        *(f"--cache-dir={folder}/cache", "--namespace=gridsnip", "--warnings-as-errors"),
    ]
    with running(*etcd.split(), cwd=folder), running(*api_server.split(), cwd=folder):
        eventually(lambda: subprocess.run([*command, "get", "--raw=/readyz"]).returncode == 0)
        yield command


def stored(kubectl, kinds):
    return json.loads(output(*kubectl, "get", kinds, "--output=json"))["items"]


@pytest.mark.parametrize("tls", [False, True], ids=["plaintext", "tls"])
@pytest.mark.parametrize("variant", ["cpu", "gpu"])
def test_the_api_server_accepts(kubectl, tmp_path, variant, tls):
    overlay = {"resources": [os.path.relpath(KUBERNETES / variant, tmp_path)]}
    if tls:
        overlay["components"] = [os.path.relpath(KUBERNETES / "mutual-tls", tmp_path)]
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    output(*kubectl, "apply", "--validate=strict", "--kustomize", tmp_path)

    pods = {
        each["metadata"]["name"]: each["spec"]["template"] for each in stored(kubectl, "deploy")
    }
    (server,) = pods["gridsnip-server"]["spec"]["containers"]
    assert server["resources"]["limits"].get("nvidia.com/gpu") == {"gpu": "1"}.get(variant)
    assert ("--allow-plaintext" in server["args"]) != tls

    # The API server accepts references that lead nowhere.
    (autoscaler,) = stored(kubectl, "hpa")
    assert autoscaler["spec"]["scaleTargetRef"]["name"] in pods
    labels = [pod["metadata"]["labels"] for pod in pods.values()]
    for each in stored(kubectl, "service,pdb,networkpolicy"):
        selector = each["spec"].get("selector") or each["spec"]["podSelector"]
        assert selector.get("matchLabels", selector) in labels


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("livenessProbe", "livelinessProbe", "livelinessProbe"),
        ("runAsNonRoot: true", "runAsNonRoot: false", "PodSecurity"),
    ],
)
def test_the_api_server_would_notice_a_mistake(kubectl, right, wrong, complaint):
    manifests = output("kubectl", "kustomize", KUBERNETES / "gpu").replace(right, wrong)
    apply = [*kubectl, "apply", "--validate=strict", "--filename=-"]
    result = subprocess.run(apply, input=manifests, capture_output=True, text=True)
    assert result.returncode != 0 and complaint in result.stderr


@pytest.mark.parametrize("files", [["compose.yaml"], ["compose.yaml", "compose.gpu.yaml"]])
def test_compose_publishes_on_loopback(files):
    flags = [f"--file={DEPLOY / name}" for name in files]
    project = json.loads(output("docker-compose", *flags, "config", "--format=json"))
    assert {port["host_ip"] for port in project["services"]["server"]["ports"]} == {"127.0.0.1"}

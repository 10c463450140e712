"""Three replicas behind deploy/proxy/haproxy.cfg, which finds them by name as in Kubernetes."""

import json
import os
import re
import subprocess

from processes import DEPLOY, PROGRAMS, ROOT, eventually, free_ports, page, running

HOSTS = ["127.0.0.2", "127.0.0.3", "127.0.0.4"]


class Cluster:
    def __init__(self, stack, folder, tls):
        """Its processes end with `stack`. With `tls`, `folder` holds the certificates."""
        self._stack, self._folder = stack, folder
        self._port, self._metrics_port, dns_port, proxy_port, status_port = free_ports(5)
        self.address = f"127.0.0.1:{proxy_port}"
        self.status_address = f"127.0.0.1:{status_port}"
        identity = [f"--tls-certificate={folder}/tls.crt", f"--tls-key={folder}/tls.key"]
        self._server_flags = [*identity, f"--tls-client-ca={folder}/ca.crt"] if tls else []
        self._client_flags = [*identity, f"--tls-ca={folder}/ca.crt"] if tls else []
        self.replicas = {}
        for host in HOSTS:
            self.start_replica(host)

        self._start(
            *"dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts".split(),
            *f"--bind-interfaces --listen-address=127.0.0.1 --port={dns_port}".split(),
            *(f"--host-record=replicas.test,{host}" for host in HOSTS),
        )
        settings = {
            "GRIDSNIP_NAMESERVER": f"127.0.0.1:{dns_port}",
            "GRIDSNIP_REPLICAS": f"replicas.test:{self._port}",
            "GRIDSNIP_METRICS_PORT": str(self._metrics_port),
            "GRIDSNIP_PROXY_LISTEN": self.address,
            "GRIDSNIP_PROXY_METRICS_LISTEN": self.status_address,
            **({"GRIDSNIP_TLS_FOLDER": str(folder)} if tls else {}),
        }
        eventually(lambda: all(self._metrics(host) for host in HOSTS))
        self._start("haproxy", "-db", "-f", DEPLOY / "proxy/haproxy.cfg", env=os.environ | settings)
        eventually(lambda: self.replicas_up() == len(HOSTS))

    def start_replica(self, host):
        self.replicas[host] = self._start(
            PROGRAMS / "gridsnip-server",
            f"--listen={host}:{self._port}",
            f"--metrics-listen={host}:{self._metrics_port}",
            "--device=cpu",
            *self._server_flags,
        )

    def replicas_up(self):
        """As the proxy sees it."""
        metrics = page(self.status_address, "/metrics")
        return _value(metrics, 'haproxy_backend_active_servers{proxy="replicas"}')

    def served(self, host):
        """Requests run since it started, by the histogram that the autoscaler uses."""
        return _value(self._metrics(host), 'gridsnip_stage_seconds_count{stage="queue"}')

    def start_load(self, flags):
        return self._start(
            PROGRAMS / "gridsnip-load",
            f"--server={self.address}",
            f"--json={self._folder}/load.json",
            *f"--warm-up=0 --verify-every=1 --progress {flags}".split(),
            *self._client_flags,
            stderr=subprocess.PIPE,
            cwd=ROOT,
        )

    def finish_load(self, load):
        """Checks that no call failed and that every reply was right."""
        errors = load.communicate()[1]
        assert load.returncode == 0, errors[-500:]
        (run,) = json.loads((self._folder / "load.json").read_text())["runs"]
        assert (run["errors"], run["wrong"]) == (0, 0), run["error"]
        assert run["verified"] == run["replies"] > 0

    def _metrics(self, host):
        return page(f"{host}:{self._metrics_port}", "/metrics")

    def _start(self, *command, **options):
        return self._stack.enter_context(running(*command, **options))


def _value(metrics, series):
    found = re.search(f"^{re.escape(series)} (.+)$", metrics, re.MULTILINE)
    return float(found[1]) if found else 0

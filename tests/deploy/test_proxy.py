import subprocess
from contextlib import ExitStack

import pytest
from cluster import HOSTS, Cluster
from processes import PROGRAMS, eventually, make_certificates, page


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def cluster(stack, tmp_path):
    return Cluster(stack, tmp_path, tls=False)


def test_one_connections_calls_are_spread(cluster):
    load = cluster.start_load("--scenario small --inputs inline --clients 1 --requests 300")
    cluster.finish_load(load)
    assert all(90 <= cluster.served(host) <= 110 for host in HOSTS)


@pytest.mark.parametrize("transport", ["unary", "stream"])
def test_calls_follow_their_resident_tensors(cluster, transport):
    load = cluster.start_load(
        f"--scenario small --transport {transport} --clients 1 --requests 300"
    )
    cluster.finish_load(load)
    *others, own = sorted(cluster.served(host) for host in HOSTS)
    # The load tester first tries each request on a connection of its own.
    assert own >= 300 and sum(others) <= 8


def test_no_call_fails_while_one_replica_is_killed_and_another_restarted(cluster):
    # Replies of 600 KB, so that some break off half way.
    flags = "--scenario faces --images examples/demo/page.png --clients 24 --depth 2 --seconds 15"
    load = cluster.start_load(flags)
    assert load.stderr.read(1) == b"\r", "its progress line appears once all is uploaded"
    killed, restarted, _ = sorted(HOSTS, key=cluster.served, reverse=True)

    cluster.replicas[killed].kill()
    eventually(lambda: cluster.replicas_up() == 2)
    cluster.replicas[restarted].terminate()
    assert cluster.replicas[restarted].wait() == 0
    cluster.start_replica(restarted)
    eventually(lambda: cluster.served(restarted) > 50 or load.poll() is not None)

    cluster.finish_load(load)
    assert cluster.served(restarted) > 50, "its clients did not come back"


def test_the_proxy_is_not_ready_without_replicas(cluster):
    assert page(cluster.status_address, "/healthz")
    for replica in cluster.replicas.values():
        replica.kill()
    eventually(lambda: not page(cluster.status_address, "/healthz"))


def test_mutual_tls_on_both_sides(stack, tmp_path):
    make_certificates(tmp_path)
    cluster = Cluster(stack, tmp_path, tls=True)
    cluster.finish_load(cluster.start_load("--scenario faces --clients 2 --requests 50"))
    load = [PROGRAMS / "gridsnip-load", f"--server={cluster.address}", "--requests=1"]
    without_certificate = subprocess.run([*load, f"--tls-ca={tmp_path}/ca.crt"])
    assert without_certificate.returncode == 1

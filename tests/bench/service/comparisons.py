"""The rows. Each function gives a row's measured fields; its times are those of one request."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from bench import CORES
from scenarios import SCENARIOS

TRANSPORTS = ("unary", "stream")
RAW_SCENARIOS = ("small", "faces", "pages")
REGION_COUNTS = (1, 3, 10, 30, 100, 300)
OVERLOAD_BUDGET_BYTES = 512 * 2**20
SECONDS_OF = {
    "rate": lambda run: 1 / run["requests_per_second"],
    "latency": lambda run: run["p50_seconds"],
    "CPU time": lambda run: run["cpu_seconds_per_request"],
}


@dataclass
class Comparison:
    workload: str
    interface: str
    peer: str | None
    measure: Callable


def compared(ours, theirs, by="rate", **details):
    seconds, peer_seconds = SECONDS_OF[by](ours), SECONDS_OF[by](theirs)
    fields = {"seconds": seconds, "peer_seconds": peer_seconds, "ratio": peer_seconds / seconds}
    return fields | {"by": by, "details": details}


def beside_echo(name, transport, bench, by="rate", **flags):
    ours = bench.load_ours(name, transport, **flags)
    shown = {key: ours[key] for key in ("clients", "request_bytes", "reply_bytes", "p99_seconds")}
    return compared(ours, bench.echo(name, transport, **flags), by, **shown)


def bare_beside_echo(name, transport, bench, by="rate", **flags):
    ours = bench.replay_ours(name, transport, flags.get("clients", SCENARIOS[name].clients))
    return compared(ours, bench.echo(name, transport, **flags), by)


def beside_python(name, transport, bench, processes=None):
    processes = processes or bench.peer_processes()
    theirs = bench.python(name, transport, processes)
    shown = {"processes": processes, "peer_batch_size": theirs["mean_batch_size"]}
    return compared(bench.load_ours(name, transport), theirs, **shown)


def beside_triton(name, transport, bench):
    theirs, instances = bench.triton(name, transport), bench.peer_processes()
    ours = bench.replay_ours(name, transport, SCENARIOS[name].clients)
    return compared(ours, theirs, instances=instances)


def beside_all_cores(bench):
    theirs = bench.all_cores("pages-jpeg")
    return compared(bench.load_ours("pages-jpeg", "unary"), theirs, processes=CORES)


def beside_one_loop(by, bench):
    return compared(
        bench.load_ours("pages-jpeg", "unary", clients=1), bench.one_loop("pages-jpeg"), by
    )


def break_even(name, by, bench):
    """At the fewest regions from which the service keeps winning, or else at the most."""
    rows = {count: compared(*bench.by_regions(name, count), by) for count in REGION_COUNTS}
    last_loss = max((count for count, row in rows.items() if row["ratio"] <= 1), default=0)
    wins_from = min((count for count in rows if count > last_loss), default=None)
    ratios = {count: round(row["ratio"], 2) for count, row in rows.items()}
    return rows[wins_from or last_loss] | {
        "details": {"wins_from_regions": wins_from, "ratio_by_regions": ratios}
    }


def shared_memory(bench):
    shared = bench.load(bench.ours(), "pages", inputs="shared", outputs="shared")
    return compared(shared, bench.load_ours("pages", "unary"))


def batching(name, bench):
    on = bench.load_ours(name, "unary")
    off = bench.load(bench.ours("--max-batch", "1"), name)
    pairs = {key: [on[key], off[key]] for key in ("mean_batch_size", "launches_per_request")}
    return compared(on, off, **pairs)


def overload(name, bench):
    """Poisson arrivals at twice the best rate of a closed loop, on a server with a small budget."""
    with bench.start_ours("--memory-bytes", OVERLOAD_BUDGET_BYTES) as server:
        idle = peak = server.resident_bytes()
        clients = SCENARIOS[name].clients
        closed = [bench.load(server, name, clients=count) for count in (clients, 2 * clients)]
        best = min(closed, key=SECONDS_OF["rate"])
        offered = 2 * best["requests_per_second"]
        with ThreadPoolExecutor() as pool:
            loading = pool.submit(bench.load, server, name, share=2, rate=offered)
            while not loading.done():
                peak = max(peak, server.resident_bytes())
                time.sleep(0.01)
        memory = {"idle_bytes": idle, "peak_bytes": peak, "budget_bytes": OVERLOAD_BUDGET_BYTES}
        run = loading.result()
        return compared(run, best, offered_per_second=offered, errors=run["errors"], **memory)


def idle_server(bench):
    """The median of three starts."""
    starts = []
    for _ in range(3):
        with bench.start_ours("--device", "cpu") as server:
            starts.append(
                (server.start_seconds, bench.info(server).device, server.resident_bytes())
            )
    seconds, device, resident = sorted(starts)[1]
    details = {"resident_bytes": resident}
    return {"device": device, "seconds": seconds, "by": "start time", "details": details}


def comparisons():
    traffic = [(name, transport) for name in RAW_SCENARIOS for transport in TRANSPORTS]
    for peer, measure in {"echo": beside_echo, "echo, same client": bare_beside_echo}.items():
        for name, transport in traffic:
            yield Comparison(name, transport, peer, partial(measure, name, transport))
        for transport in TRANSPORTS:
            alone = partial(measure, "small", transport, clients=1, by="latency")
            yield Comparison("small, one client", transport, peer, alone)
    yield Comparison("pages, shared memory", "unary", "inline", shared_memory)
    for name in SCENARIOS:
        yield Comparison(f"{name}, batching", "unary", "batching off", partial(batching, name))
    yield Comparison("pages-jpeg", "unary", "OpenCV, all cores", beside_all_cores)
    for by in ("latency", "CPU time"):
        loop = "OpenCV, one loop"
        yield Comparison(
            f"pages-jpeg, one client, {by}", "unary", loop, partial(beside_one_loop, by)
        )
        for name in ("pages", "pages-jpeg"):
            even = partial(break_even, name, by)
            yield Comparison(f"{name}, break-even, {by}", "unary", loop, even)
    for name in ("pages", "pages-jpeg"):
        yield Comparison(f"{name}, twice the load", "unary", "peak rate", partial(overload, name))
    yield Comparison("idle CPU server", "process", None, idle_server)
    for peer, measure in {
        "Python, one process": partial(beside_python, processes=1),
        "Python, many processes": beside_python,
        "Triton": beside_triton,
    }.items():
        for name, transport in traffic:
            yield Comparison(name, transport, peer, partial(measure, name, transport))

#!/usr/bin/env python3
"""Turns the rows of `make bench` into Markdown tables and a chart.

In a page, a table stands between the lines `<!-- table: NAME DEVICE -->` and `<!-- end -->`. DEVICE
is cuda, cpu or left out. A table for which there are no rows stays as it is.
"""

import argparse
import json
import re
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bench_chart import chart

Row = dict[str, Any]
# The header comes first. A column whose title ends in ":" is aligned to the right.
Table = Iterator[list[str]]

RATE_PEERS = {
    "echo": "Ratio to echo:",
    "echo, same client": "With its client:",
    "Python, one process": "To one Python process:",
    "Python, many processes": "To many:",
    "Triton": "To Triton:",
}
MEASURES = {"latency": ": median", "CPU time": ": CPU time"}
MARKED = re.compile(r"(<!-- table: (\w+) ?(\w*) -->\n)(.*?)(<!-- end -->)", re.DOTALL)


def three_digits(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.{(rounded < 100) + (rounded < 10)}f}"


def duration(seconds: float) -> str:
    micro = seconds * 1e6
    return f"{micro:.{int(micro < 20)}f} µs" if micro < 999.5 else f"{three_digits(micro / 1e3)} ms"


def ratio(row: Row | None) -> str:
    if row is None:
        return ""
    text = f"{row['ratio']:.{2 if row['ratio'] < 2.1 else 1}f}"
    return f"**{text}**" if row["ratio"] < 1 else text


def compared(row: Row) -> list[str]:
    def figure(seconds: float) -> str:
        return f"{three_digits(1 / seconds)} /s" if row.get("by") == "rate" else duration(seconds)

    return [figure(row["seconds"]), row["peer"], figure(row["peer_seconds"]), ratio(row)]


def of_kind(rows: list[Row], kind: str) -> list[Row]:
    def kind_of(row: Row) -> str:
        named = re.match("sweep|growth", row["workload"])
        return named[0] if named else "service" if "by" in row else "operators"

    return [row for row in rows if kind_of(row) == kind]


def series(rows: list[Row]) -> list[dict[str, Row]]:
    """For each device and interface, its rows by workload."""
    found: dict[tuple[str, str], dict[str, Row]] = {}
    for row in rows:
        found.setdefault((row["device"], row["interface"]), {})[row["workload"]] = row
    return list(found.values())


def setting(row: Row) -> str:
    if row["device"].startswith("cuda"):
        return {"kernel": "GPU kernel", "torch": "GPU call"}.get(row["interface"], "GPU server")
    found = re.search(r"([^ ]+), threads: (\d+)", row["device"])
    return f"{found[1]}, {found[2]} thread{'s' * (found[2] != '1')}" if found else "CPU server"


def operators(rows: list[Row]) -> Table:
    """The times of the first series, and the ratios of the others."""

    def title(row: Row) -> str:
        on_gpu = row["device"].startswith("cuda")
        return "Ratio of whole calls:" if on_gpu else f"Ratio with {setting(row)}:"

    first, *others = series(of_kind(rows, "operators")) or [{}]
    titles = [title(next(iter(other.values()))) for other in others]
    yield ["Workload", "gridsnip:", "Fastest peer", "Its time:", "Ratio:", *titles]
    for workload, row in first.items():
        yield [workload, *compared(row), *(ratio(other.get(workload)) for other in others)]


def sweep(rows: list[Row]) -> Table:
    yield ["Timed", "Shapes:", "Losses:", "Least ratio:", "Median:", "Greatest:"]
    for one in series(of_kind(rows, "sweep")):
        ratios = [row["ratio"] for row in one.values()]
        spread = [ratio({"ratio": pick(ratios)}) for pick in (min, statistics.median, max)]
        losses = sum(value < 1 for value in ratios)
        yield [setting(next(iter(one.values()))), str(len(ratios)), str(losses), *spread]


def losses(rows: list[Row]) -> Table:
    yield ["Shape", "Timed", "gridsnip:", "Fastest peer", "Its time:", "Ratio:"]
    for row in sorted(of_kind(rows, "sweep"), key=lambda row: row["ratio"]):
        if row["ratio"] < 1:
            yield [row["workload"].removeprefix("sweep "), setting(row), *compared(row)]


def growth(rows: list[Row]) -> Table:
    yield ["Ten times the", "From:", "Timed", "Time:", "Peak memory:"]
    for row in of_kind(rows, "growth"):
        details = row["details"]
        name, count = row["workload"].removeprefix("growth, "), f"{details['counts'][0]:,}"
        factors = [f"{details[key]:.1f}x" for key in ("time_growth", "memory_growth")]
        yield [name, count, setting(row), *factors]


def is_rate(row: Row) -> bool:
    return row["by"] == "rate" and row["peer"] in RATE_PEERS


def rates(rows: list[Row]) -> Table:
    scenarios: dict[str, dict[str, Row]] = {}
    for row in filter(is_rate, of_kind(rows, "service")):
        scenarios.setdefault(f"{row['workload']}, {row['interface']}", {})[row["peer"]] = row
    peers = [peer for peer in RATE_PEERS if any(peer in one for one in scenarios.values())]
    yield ["Scenario", "Calls a second:", "Echo's:", *(RATE_PEERS[peer] for peer in peers)]
    for name, one in scenarios.items():
        ours = three_digits(1 / next(iter(one.values()))["seconds"])
        echo = three_digits(1 / one["echo"]["peer_seconds"]) if "echo" in one else ""
        yield [name, ours, echo, *(ratio(one.get(peer)) for peer in peers)]


def service(rows: list[Row]) -> Table:
    """The rest of the service's rows, but for those whose result lies in their details."""
    yield ["Scenario", "gridsnip:", "Beside", "Its figure:", "Ratio:"]
    for row in of_kind(rows, "service"):
        if row["peer"] and not is_rate(row) and "break-even" not in row["workload"]:
            name = row["workload"].removesuffix(f", {row['by']}")
            yield [f"{name}, {row['interface']}{MEASURES.get(row['by'], '')}", *compared(row)]


TABLES: dict[str, Callable[[list[Row]], Table]] = {
    table.__name__: table for table in (operators, sweep, losses, growth, rates, service)
}


def on(device: str, rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["device"].startswith(device)]


def markdown(name: str, rows: list[Row]) -> str:
    header, *body = TABLES[name](rows)
    titles = " | ".join(title.removesuffix(":") for title in header)
    rule = "|".join("--:" if title.endswith(":") else "---" for title in header)
    lines = [f"| {titles} |", f"|{rule}|", *(f"| {' | '.join(cells)} |" for cells in body)]
    return "\n".join(lines) + "\n" if body else ""


def updated(page: str, rows: list[Row]) -> str:
    def table(found: re.Match[str]) -> str:
        start, name, device, old, end = found.groups()
        # No losses is a result too.
        swept = name == "losses" and of_kind(on(device, rows), "sweep")
        return start + (markdown(name, on(device, rows)) or ("None.\n" if swept else old)) + end

    return MARKED.sub(table, page)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"Tables: {', '.join(TABLES)}. Without --page, all are printed."
    )
    add = parser.add_argument
    add("files", type=Path, nargs="+", help="such as build/bench.json; a later file's row wins")
    add("--page", type=Path, help="the Markdown file whose tables to replace")
    add("--chart", type=Path, help="the SVG file to write")
    flags = parser.parse_args()
    by_key = {
        (row["workload"], row["device"], row["interface"], "by" in row and row["peer"]): row
        for file in flags.files
        for row in json.loads(file.read_text())
    }
    rows = list(by_key.values())
    if flags.page:
        flags.page.write_text(updated(flags.page.read_text(), rows))
    else:
        for device in ("cuda", "cpu"):
            for name in TABLES:
                if table := markdown(name, on(device, rows)):
                    print(f"<!-- table: {name} {device} -->\n{table}<!-- end -->\n")
    if flags.chart:
        panels = {}
        for device, title in {"cuda": "GPU kernel", "cpu": "One CPU thread"}.items():
            for first in series(of_kind(on(device, rows), "operators"))[:1]:
                panels[title] = first
        flags.chart.write_text(chart(panels))


if __name__ == "__main__":
    main()

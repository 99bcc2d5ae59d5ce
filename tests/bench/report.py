"""A run's rows as a Markdown table, and two runs side by side."""

import dataclasses
from typing import Any

from tests.bench.harness import Row
from tests.bench.machine import Machine

Record = dict[str, Any]


def completed(row: Row, machine: Machine) -> Record:
    """The row, with its ratio to the peer and its share of whichever limit it is nearer."""
    limits = {}
    if row.bytes_read and (rate := machine.read_rate(row.bytes_read, row.cores)):
        limits["bandwidth"] = row.bytes_read / rate
    if row.operations and (rate := machine.product_rate(row.unit, row.cores)):
        limits[f"{row.unit} arithmetic"] = row.operations / rate
    nearest = max(limits, key=lambda name: limits[name], default=None)
    return dataclasses.asdict(row) | {
        "ratio": row.peer_seconds / row.seconds if row.peer_seconds else None,
        "share": limits[nearest] / row.seconds if nearest else None,
        "share_of": nearest,
    }


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    value, unit = (seconds, "s") if seconds >= 1 else (seconds * 1000, "ms")
    return f"{value:.3g} {unit}" if value < 100 else f"{value:.0f} {unit}"


def verdict(row: Record) -> str:
    if row["ratio"] is None:
        return ""
    if row["needed"] is None:
        return f"{row['ratio']:.2f}x"
    word = "needs" if row["ratio"] >= row["needed"] else "SHORT of"
    return f"{row['ratio']:.2f}x ({word} {row['needed']:.3g}x)"


def against_strong_peer(row: Record) -> str:
    if not row.get("strong_seconds"):
        return ""
    ratio = row["strong_seconds"] / row["seconds"]
    return f"{ratio:.2f}x {row['strong_peer']} ({duration(row['strong_seconds'])})"


def markdown(rows: list[dict[str, str]]) -> str:
    """Leaves out the columns that are empty throughout."""
    widths = {
        name: max(len(name), *(len(row[name]) for row in rows))
        for name in (rows[0] if rows else ())
        if any(row[name] for row in rows)
    }
    header = [{name: name for name in widths}, {name: "-" * n for name, n in widths.items()}]
    return "\n".join(
        "| " + " | ".join(row[name].ljust(n) for name, n in widths.items()) + " |"
        for row in header + rows
    )


def table(run: Record) -> str:
    machine = run["machine"]
    rows = [
        {
            "workload": row["name"],
            "akin": duration(row["seconds"]),
            "over HTTP": duration(row["http_seconds"]),
            "peer": f"{duration(row['peer_seconds'])} {row['peer']}".strip(),
            "ratio": verdict(row),
            "stronger peer": against_strong_peer(row),
            "of the limit": f"{row['share']:.0%} {row['share_of']}" if row["share"] else "",
            "peak memory": f"{row['peak_bytes'] / 1e6:.0f} MB" if row["peak_bytes"] else "",
            "note": row["note"],
        }
        for row in run["rows"]
    ]
    heading = machine["name"]
    if machine["bytes_per_second"]:
        heading += f": reads {machine['bytes_per_second'] / 1e9:.0f} GB/s, multiplies at "
        rates = machine["operations_per_second"].items()
        heading += ", ".join(f"{rate / 1e9:.0f} GOP/s in {unit}" for unit, rate in rates)
    return f"{heading}\n\n{markdown(rows)}"


def comparison(before: Record, after: Record) -> str:
    earlier = {row["name"]: row for row in before["rows"]}
    pairs = [(earlier[row["name"]], row) for row in after["rows"] if row["name"] in earlier]
    if not pairs:
        return "The two runs share no workload."
    rows = [
        {
            "workload": new["name"],
            "before": duration(old["seconds"]),
            "after": duration(new["seconds"]),
            "change": f"{new['seconds'] / old['seconds'] - 1:+.0%}",
            "ratio before": verdict(old),
            "ratio after": verdict(new),
        }
        for old, new in pairs
    ]
    return f"{before['machine']['name']} against {after['machine']['name']}\n\n{markdown(rows)}"

"""The headline ratios as an SVG bar chart. It has its own ground, so it suits any page's colors."""

from html import escape
from typing import Any

HEADLINES = {
    "text-lines": "Text lines from pages",
    "faces": "Faces from frames",
    "ocr-features": "OCR feature crops",
    "roi-align": "RoIAlign",
    "ragged": "Ragged rows",
    "sparse": "Sparse convolution",
}
COLORS = ["#1f6feb", "#d9730d"]
MARGIN, NAMES, PANEL, LONGEST_BAR, TOP, PITCH = 20, 170, 330, 180, 80, 30


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{content}</text>'


def chart(panels: dict[str, dict[str, dict[str, Any]]]) -> str:
    """From each panel's title and its rows by workload."""
    ratios = [rows[name]["ratio"] for rows in panels.values() for name in HEADLINES if name in rows]
    unit = LONGEST_BAR / max([1, *ratios])
    bottom = TOP + PITCH * len(HEADLINES)
    width, height = MARGIN + NAMES + PANEL * len(panels), bottom + 30
    title = "Times as fast as the fastest peer"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
        'font-size="14" fill="#1f2328">',
        f"<title>{title}</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="#f6f8fa"/>',
        text(MARGIN, 32, title, 'font-size="17" font-weight="bold"'),
    ]
    tops = {name: TOP + PITCH * i for i, name in enumerate(HEADLINES)}
    parts += [text(MARGIN, top + 15, HEADLINES[name]) for name, top in tops.items()]
    for number, (heading, rows) in enumerate(panels.items()):
        left = MARGIN + NAMES + PANEL * number
        parts.append(text(left, TOP - 14, heading, 'font-weight="bold"'))
        for name in filter(rows.__contains__, HEADLINES):
            ratio, peer, top = rows[name]["ratio"], rows[name]["peer"].split(",")[0], tops[name]
            size = f'width="{ratio * unit:.1f}" height="20"'
            parts.append(f'<rect x="{left}" y="{top}" {size} fill="{COLORS[number]}"/>')
            label = f'<tspan font-weight="bold">{ratio:.1f}x</tspan> {escape(peer)}'
            parts.append(text(left + max(ratio, 1) * unit + 6, top + 15, label))
        line = f"M{left + unit:.1f} {TOP - 5}V{bottom - 3}"
        parts.append(f'<path d="{line}" stroke="#1f2328" stroke-dasharray="3 3"/>')
        parts.append(text(left + unit, bottom + 12, "1x", 'font-size="12" text-anchor="middle"'))
    return "\n".join([*parts, "</svg>\n"])

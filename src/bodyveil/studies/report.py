"""A report as one self-contained HTML file, with its numbers as JSON beside it. All text is escaped."""

import base64
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bodyveil.files import write_new

FORMAT_VERSION = 1

_SHORT_CELL = 30
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; max-width: 76rem; margin: 2rem auto;
  padding: 0 1rem }
p.lead { font-size: 1.25rem; font-weight: 600 }
h2 { margin-top: 2.5rem }
p, li, figcaption { max-width: 50rem }
figure { margin: 1.5rem 0; overflow-x: auto }
figcaption { color: #555; font-size: .9rem; margin: .4rem 0 }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .9rem }
th, td { padding: .3rem .7rem; text-align: left; vertical-align: top; border-bottom: 1px solid #ddd }
th { border-bottom: 2px solid #888 }
td.short { white-space: nowrap }
"""


class Report:
    """Parts appear in the order in which they are added."""

    def __init__(self, title: str) -> None:
        self.title = title
        self._parts = [_tag("h1", title)]

    def heading(self, text: str) -> None:
        self._parts.append(_tag("h2", text))

    def paragraph(self, text: str) -> None:
        self._parts.append(_tag("p", text))

    def lead(self, text: str) -> None:
        """The sentence that a reader must not miss."""
        self._parts.append(_tag("p", text, ' class="lead"'))

    def bullets(self, items: Iterable[str]) -> None:
        self._parts.append(f"<ul>{_tags('li', items)}</ul>")

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> None:
        """Cells are shown as `str` gives them, so format numbers first. None is shown as a dash."""
        body = "\n".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
        head = f"<thead><tr>{_tags('th', columns)}</tr></thead>"
        self._parts.append(f"<figure>{_caption(caption)}<table>{head}<tbody>{body}</tbody></table></figure>")

    def figure(self, figure: Figure, caption: str) -> None:
        """Make the figure with `matplotlib.figure.Figure(...)`: pyplot keeps global state."""
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=110, bbox_inches="tight")
        data = base64.b64encode(png.getvalue()).decode()
        picture = f'<img alt="{escape(caption)}" src="data:image/png;base64,{data}">'
        self._parts.append(f"<figure>{picture}{_caption(caption)}</figure>")

    def html(self) -> str:
        return "\n".join(
            [
                '<!doctype html><html lang="en"><head><meta charset="utf-8">',
                f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                f"{_tag('title', self.title)}<style>{_STYLE}</style></head><body>",
                *self._parts,
                "</body></html>\n",
            ]
        )

    def write(self, folder: Path, stem: str, numbers: Mapping[str, Any]) -> Path:
        """Writes `stem`.html and `stem`.json, beside any earlier report, and returns the page's path."""
        text = json.dumps(plain({"format_version": FORMAT_VERSION, **numbers}), indent=1, allow_nan=False)
        folder.mkdir(parents=True, exist_ok=True)
        page = write_new(folder / f"{stem}.html", self.html().encode(errors="backslashreplace"))
        write_new(page.with_suffix(".json"), text.encode())
        return page


def plain(value: Any) -> Any:
    """Nested values as strict JSON holds them: arrays as lists, paths as text, and NaN as null."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def _caption(text: str) -> str:
    return _tag("figcaption", text) if text else ""


def _cell(content: object) -> str:
    """A number stays on one line with its interval."""
    return _tag("td", content, ' class="short"' if len(str(content)) <= _SHORT_CELL else "")


def _tag(name: str, content: object, attributes: str = "") -> str:
    return f"<{name}{attributes}>{'&ndash;' if content is None else escape(str(content))}</{name}>"


def _tags(name: str, contents: Iterable[object]) -> str:
    return "".join(_tag(name, content) for content in contents)

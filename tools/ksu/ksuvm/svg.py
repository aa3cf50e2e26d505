# SPDX-License-Identifier: GPL-2.0
"""Draw a terminal's recording, in the asciicast format, as an animated SVG.

Each piece of text is written once, with the time for which it shows. A viewer
that does not animate shows the last frame.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from html import escape
from itertools import groupby
from typing import Any, NamedTuple

import pyte

CELL_WIDTH, CELL_HEIGHT, BASELINE, MARGIN = 9, 18, 14, 10
# In seconds.
FRAME, LONGEST_WAIT, LAST_FRAME = 0.1, 0.8, 6.0
FOREGROUND, BACKGROUND = "#d8dee4", "#14181d"
COLOURS = {
    "black": BACKGROUND,
    "blue": "#6cb6ff",
    "brown": "#daaa3f",
    "cyan": "#56d4dd",
    "green": "#57ab5a",
    "magenta": "#dcbdfb",
    "red": "#f47067",
    "white": FOREGROUND,
}
BORDERS = "│─┬┴├┤┼"


class Style(NamedTuple):
    colour: str
    background: str
    bold: bool


class Piece(NamedTuple):
    row: int
    column: int
    text: str
    style: Style


Span = tuple[float, float]


class Screen(pyte.Screen):  # type: ignore[misc]
    """With the two sequences for scrolling that tmux uses and pyte lacks."""

    def scroll(self, edge: int, step: Callable[[], None], count: int) -> None:
        row, self.cursor.y = self.cursor.y, (self.margins or (0, self.lines - 1))[edge]
        for _ in range(count or 1):
            step()
        self.cursor.y = row

    def scroll_up(self, count: int) -> None:
        self.scroll(1, self.index, count)

    def scroll_down(self, count: int) -> None:
        self.scroll(0, self.reverse_index, count)


class Stream(pyte.Stream):  # type: ignore[misc]
    csi = pyte.Stream.csi | {"S": "scroll_up", "T": "scroll_down"}


def style_of(cell: Any) -> Style:
    colour, background = COLOURS.get(cell.fg, FOREGROUND), COLOURS.get(cell.bg, BACKGROUND)
    if cell.reverse:
        colour, background = background, colour
    return Style(colour, background, cell.bold)


def pieces_of_row(screen: Screen, row: int) -> Iterator[Piece]:
    """A border ends a piece, so that one pane does not redraw its neighbour."""
    cells = (screen.buffer[row][column] for column in range(screen.columns))
    column = 0
    for (style, _), run in groupby(cells, lambda cell: (style_of(cell), cell.data in BORDERS)):
        text = "".join(cell.data or " " for cell in run)
        if style.background != BACKGROUND:
            yield Piece(row, column, text, style)
        elif text.strip():
            yield Piece(row, column + len(text) - len(text.lstrip()), text.strip(), style)
        column += len(text)


def frames(screen: Screen, events: list[tuple[float, str]]) -> Iterator[tuple[float, set[Piece]]]:
    """What shows from each time on, with long waits cut short."""
    stream = Stream(screen)
    now = last = 0.0
    for tick, burst in groupby(events, lambda event: event[0] // FRAME):
        stream.feed("".join(text for _, text in burst))
        now += min(tick * FRAME - last, LONGEST_WAIT)
        last = tick * FRAME
        rows = range(screen.lines)
        yield round(now, 1), {piece for row in rows for piece in pieces_of_row(screen, row)}


def timeline(shown: Iterator[tuple[float, set[Piece]]]) -> dict[Span, list[Piece]]:
    since: dict[Piece, float] = {}
    spans = defaultdict(list)
    now = 0.0
    for now, pieces in shown:
        for piece in since.keys() - pieces:
            spans[since.pop(piece), now].append(piece)
        since = dict.fromkeys(pieces, now) | since
    for piece, start in since.items():
        spans[start, round(now + LAST_FRAME, 1)].append(piece)
    return spans


def draw_piece(piece: Piece) -> str:
    x, y, width = piece.column * CELL_WIDTH, piece.row * CELL_HEIGHT, len(piece.text) * CELL_WIDTH
    colour, background, bold = piece.style
    box = f'<rect x="{x}" y="{y}" width="{width}" height="{CELL_HEIGHT}" fill="{background}"/>'
    looks = f' fill="{colour}"' * (colour != FOREGROUND) + ' font-weight="bold"' * bold
    place = f'x="{x}" y="{y + BASELINE}" textLength="{width}"'
    return box * (background != BACKGROUND) + f"<text {place}{looks}>{escape(piece.text)}</text>"


def draw_span(span: Span, pieces: list[Piece], length: float) -> str:
    start, end = span
    content = "".join(map(draw_piece, sorted(pieces)))
    switch = '<set attributeName="display" to="{}" begin="t.begin+{:g}s" dur="{:g}s"/>'.format
    if end < length:
        return f'<g display="none">{switch("inline", start, round(end - start, 1))}{content}</g>'
    return f"<g>{switch('none', 0, start) if start else ''}{content}</g>"


def draw(recording: str, title: str) -> str:
    header, *lines = map(json.loads, recording.splitlines())
    screen = Screen(header["width"], header["height"])
    spans = timeline(frames(screen, [(when, text) for when, kind, text in lines if kind == "o"]))
    length = max(end for _, end in spans)
    width = screen.columns * CELL_WIDTH + 2 * MARGIN
    height = screen.lines * CELL_HEIGHT + 2 * MARGIN
    return "\n".join([
        "<!-- SPDX-License-Identifier: GPL-2.0 -->",
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" xml:space="preserve">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{width}" height="{height}" rx="6" fill="{BACKGROUND}">'
        f'<animate id="t" attributeName="x" values="0;0" begin="0s;t.end" dur="{length:g}s"/>'
        "</rect>",
        f'<g transform="translate({MARGIN} {MARGIN})" fill="{FOREGROUND}" font-size="14.95"'
        ' font-family="DejaVu Sans Mono,Menlo,Consolas,monospace">',
        *(draw_span(span, spans[span], length) for span in sorted(spans)),
        "</g></svg>\n",
    ])

"""HTML in which every string is escaped, unless it was made here."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

#: The most characters of any one text, and the most bytes of a picture. They bound a page's size.
_LONGEST, _HEAVIEST = 600, 200_000
#: Pixels to the inch as a picture is drawn, and as it is shown.
_DRAWN, _SHOWN = 170, 96


class Html(str):
    """Text that is markup already."""


def plain(thing: Any, most: int = _LONGEST) -> str:
    """Return text of a limited length, with a mark for each character that would not show."""
    text = str(thing)
    text = text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or c in "\u200c\u200d" else " " if c.isspace() else "\ufffd"
        for c in text
    )


def joined(*parts: Any) -> Html:
    """Return texts, markup and lists of those as markup. None adds nothing."""

    def one(part: Any) -> str:
        if isinstance(part, Html) or part is None:
            return part or ""
        return escape(plain(part)) if isinstance(part, str) else joined(*part)

    return Html("".join(map(one, parts)))


def tag(name: str, /, *content: Any, **attributes: Any) -> Html:
    """Return an element. A name such as "p.note" gives it a class."""
    name, _, classes = name.partition(".")
    attributes |= {"class": classes.replace(".", " ")} if classes else {}
    opening = "".join(f' {k.replace("_", "-")}="{escape(str(x))}"' for k, x in attributes.items())
    closing = "" if name in ("img", "input", "meta") else f"{joined(*content)}</{name}>"
    return Html(f"<{name}{opening}>{closing}")


def table(columns: Mapping[str, Sequence[str]], numeric: Iterable[str] = (), **more: Any) -> Html:
    """Return a table with the given headings and columns, which scrolls if it is too wide."""
    kinds = [".number" * (name in set(numeric)) for name in columns]
    if max(map(len, next(iter(columns.values()))), default=0) > 20:
        kinds[0] += ".long"
    head = [tag(f"th{kind}", name, scope="col") for kind, name in zip(kinds, columns, strict=True)]
    rows = (
        tag("tr", [tag(f"td{kind}", cell) for kind, cell in zip(kinds, row, strict=True)])
        for row in zip(*columns.values(), strict=True)
    )
    return tag(
        "div.scroll", tag("table", tag("thead", tag("tr", head)), tag("tbody", rows), **more)
    )


def card(name: str, number: str, remark: str) -> Html:
    """Return a large figure between its name and a remark."""
    return tag("div.card", tag("div.name", name), tag("div.figure", number), tag("p.note", remark))


def bars(title: str, entries: Sequence[tuple[str, float, str]]) -> Html:
    """Return a bar chart of (name, length, words) under a heading."""
    longest = max((length for _, length, _ in entries), default=0) or 1
    rows = (
        tag(
            "tr",
            tag("th", name, scope="row"),
            tag("td.bar", tag("div", style=f"width:{100 * length / longest:.1f}%")),
            tag("td.number", words),
        )
        for name, length, words in entries
    )
    return tag("div", tag("h3", title), tag("table.bars", rows))


def picture(panel: Any, words: str, caption: str = "") -> Html:
    """Return a panel of an overview as an image inside the page."""
    from PIL import Image

    from mdpkit.plot.overviews import compose

    # A chart is drawn narrow, so that its text stays readable on a phone.
    width, height = panel.size
    size = (width, height) if width > 7 else (min(width, 5.0), height * min(5.6 / width, 1))
    compose([[panel._replace(size=size)]], None).savefig(file := io.BytesIO(), dpi=_DRAWN)
    image = Image.open(file).convert("RGB")
    while True:
        image.quantize(256, Image.Quantize.MAXCOVERAGE).save(file := io.BytesIO(), "png")
        if file.tell() <= _HEAVIEST:
            break
        image = image.resize((image.width * 3 // 4, image.height * 3 // 4))
    source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    shown = {"width": round(size[0] * _SHOWN), "height": round(size[1] * _SHOWN)}
    drawn = tag("img", src=source, alt=plain(words), **shown)
    below = tag("figcaption.note", caption) if caption else None
    return tag("figure.wide" if width > 7 else "figure", tag("div.scroll", drawn), below)

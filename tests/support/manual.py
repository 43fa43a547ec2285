"""The code blocks of the manual."""

import re
from pathlib import Path

PROJECT = Path(__file__).parents[2]


def blocks(page) -> list[str]:
    return re.findall(r"^```(?:sh|yaml|python)\n(.*?)^```", (PROJECT / page).read_text(), re.M | re.S)


def block(page, holding: str) -> str:
    (found,) = (text for text in blocks(f"docs/{page}.md") if holding in text)
    return found

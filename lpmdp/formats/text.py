"""The text of a file, and settings written as name=value."""

import ast
import re
from typing import Any

from lpmdp.errors import InvalidModel

_NEXT_SETTING = re.compile(r",(?=\s*[^\W\d]\w*\s*(?:=|,|$))")  # other commas are part of a value


def decoded(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidModel(
            f'line {line}: the text is not UTF-8. Save the file again as UTF-8 ("CSV UTF-8" in a '
            "spreadsheet)."
        ) from None


def lines(text: str) -> list[str]:
    return re.split(r"\r\n?|\n", text)


def name_and_settings(text: str) -> tuple[str, dict[str, Any]]:
    """Split text such as ``FrozenLake-v1,desc=['SF','HG']`` into a name and keywords."""
    name, _, rest = text.partition(",")
    parts: list[str] = []
    for part in _NEXT_SETTING.split(rest) if rest else ():
        if parts and sum(map(parts[-1].count, "([{")) > sum(map(parts[-1].count, ")]}")):
            parts[-1] += f",{part}"
        else:
            parts.append(part)
    return name, {key.strip(): _literal(value.strip()) for key, _, value in (p.partition("=") for p in parts)}


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text.lower(), text))
    except (ValueError, SyntaxError):
        if text.lower() in ("", "no", "off") or text[0] in "([{":  # as text, a switch would count as true
            raise InvalidModel(
                "Write a setting as name=value, with True or False for a switch, and quotes around the texts "
                "in a list."
            ) from None
        return text

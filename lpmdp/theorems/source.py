"""Where a claim comes from, and its code as a script: its imports, the helpers that it uses, and itself."""

import ast
import importlib
import inspect
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

from lpmdp.claims.statements.claim import Claim

_KEYWORDS = ("over", "assumes", "false_alarm")  # those that change the meaning; the rest are records
_WIDTH = 100


def credit(claim: Claim) -> str:
    """Names the authors, if any. Those of a false statement did not assert it."""
    return claim.after and f"{'after' if claim.expected == 'held' else 'see'} {claim.after}"


def script(claim: Claim) -> str:
    """Python source that defines the claim as a user would, with no type annotations."""
    text, tree = _parsed(claim.module)
    function = next(node for node in tree.body if getattr(node, "name", "") == claim.function.__name__)
    assert isinstance(function, ast.FunctionDef)
    call = function.decorator_list[0]
    assert isinstance(call, ast.Call)
    keywords = [str(ast.get_source_segment(text, one)) for one in call.keywords if one.arg in _KEYWORDS]
    decorator = f"@claim({', '.join(keywords)})"
    if len(decorator) > _WIDTH:
        decorator = "@claim(\n" + "".join(f"    {keyword},\n" for keyword in keywords) + ")"
    code = f"{decorator}\n{ast.get_source_segment(text, function)}"

    imports: dict[str, set[str]] = defaultdict(set, lpmdp={"claim"})
    helpers = list(_helpers(claim.module, code, imports, {function.name}))
    return "\n\n\n".join([_import_lines(imports), *helpers, code]) + "\n"


def _helpers(module: str, code: str, imports: dict[str, set[str]], seen: set[str]) -> Iterator[str]:
    """The definitions that some code needs, each after those that it needs in turn.

    What comes from outside the catalogue is added to ``imports``, by module.
    """
    for name in dict.fromkeys(node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)):
        if name not in seen:
            yield from _definition(module, name, imports, seen)


def _definition(module: str, name: str, imports: dict[str, set[str]], seen: set[str]) -> Iterator[str]:
    text, tree = _parsed(module)
    for node in tree.body:
        aliases = [alias for alias in getattr(node, "names", ()) if (alias.asname or alias.name) == name]
        if isinstance(node, ast.Import) and aliases:
            imports[""].add(ast.unparse(aliases[0]))
        elif isinstance(node, ast.ImportFrom) and aliases:
            if str(node.module).startswith(f"{__package__}."):
                yield from _definition(str(node.module), name, imports, seen)
            else:
                imports[str(node.module)].add(name)
        elif name == getattr(node, "name", None) or name in map(ast.unparse, getattr(node, "targets", ())):
            seen.add(name)
            code = str(ast.get_source_segment(text, node))
            yield from _helpers(module, code, imports, seen)
            yield code


def _import_lines(imports: dict[str, set[str]]) -> str:
    lines = [f"import {name}" for name in sorted(imports.pop("", ()))]
    for module in sorted(imports, key=lambda module: (module.startswith("lpmdp"), module)):
        names = sorted(imports[module])
        line = f"from {module} import {', '.join(names)}"
        wrapped = f"from {module} import (\n" + "".join(f"    {name},\n" for name in names) + ")"
        lines.append(line if len(line) <= _WIDTH else wrapped)
    return "\n".join(lines)


@cache
def _parsed(module: str) -> tuple[str, ast.Module]:
    """A module's source without the annotations of its functions, and that source's syntax tree."""
    source = inspect.getsource(importlib.import_module(module)).encode()  # positions count bytes
    starts, cuts = [0, 0, *accumulate(map(len, source.splitlines(keepends=True)))], []
    for node in ast.walk(ast.parse(source)):
        for field, mark in (("annotation", b":"), ("returns", b" ->")):
            if (annotation := getattr(node, field, None)) is not None:
                start = source.rindex(mark, 0, starts[annotation.lineno] + annotation.col_offset)
                cuts.append((start, starts[annotation.end_lineno] + annotation.end_col_offset))
    for start, end in sorted(cuts, reverse=True):
        source = source[:start] + source[end:]
    return source.decode(), ast.parse(source)

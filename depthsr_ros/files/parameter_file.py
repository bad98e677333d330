"""A ROS 2 parameter file, read without ROS."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

BUILT_IN_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")
"""The parameters, and groups of them, that ROS gives every node."""

_PARAMETERS_KEY = "ros__parameters"
# The spellings that ROS takes. PyYAML's own differ: it reads 1e-3 as text, and 1:30 as 90.
_BOOLEANS = {
    spell(word): value
    for value, words in ((True, ("y", "yes", "true", "on")), (False, ("n", "no", "false", "off")))
    for word in words
    for spell in (str.lower, str.title, str.upper)
}


def read_parameters(path: str | os.PathLike[str], node: str = "depthsr") -> dict[str, Any]:
    """The parameters that the file gives to `node`, by dotted name. Where sections overlap, the last wins.

    `node` is a full name (/front/depthsr), or a bare one, which stands for that node in whichever
    namespace the file puts it. Raises ValueError for a malformed file or one with nothing for the node.
    """
    try:
        with open(path, "rb") as file:
            # Composed, not loaded: ROS merges repeated keys, where a dict would keep only the last.
            root = yaml.compose(file, yaml.SafeLoader)
        sections = list(_sections(root))
        parameters = {}
        for entries in _for_node(sections, node):
            parameters.update(entries)
        return parameters
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _leaves(node: yaml.Node, keys: tuple[str, ...], seen: set[int]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value below `node`, with the keys that lead to it."""
    if not isinstance(node, yaml.MappingNode):
        yield keys, node
        return
    if id(node) in seen:
        raise ValueError(
            f"the block on line {node.start_mark.line + 1} is reused by an alias; ROS takes none"
        )
    seen.add(id(node))
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise ValueError(f"line {key.start_mark.line + 1} does not start with a name")
        yield from _leaves(value, (*keys, key.value), seen)


def _sections(root: yaml.Node | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """(node name or pattern, {parameter: value}) for each parameter, in the file's order."""
    for keys, value in _leaves(root, (), set()) if root else ():
        if _PARAMETERS_KEY not in keys[1:]:
            raise ValueError(
                f"line {value.start_mark.line + 1} is not below a node's name and '{_PARAMETERS_KEY}:' "
                "(two underscores), each indented further than the last"
            )
        split = keys.index(_PARAMETERS_KEY, 1)
        pattern = "/" + "/".join(key.strip("/") for key in keys[:split])
        name = ".".join(keys[split + 1 :])
        if not name and value.value:
            raise ValueError(f"line {value.start_mark.line + 1} is not of the form 'name: value'")
        yield pattern, {name: _typed(value)} if name else {}


def _typed(node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_typed(item) for item in node.value if isinstance(item, yaml.ScalarNode)]
    text = node.value
    if isinstance(node, yaml.ScalarNode) and node.style:  # Quoted
        return text
    for number in (int, float):
        with suppress(ValueError):
            if "_" not in text:  # Python reads 1_0 as ten; ROS does not.
                return number(text)
    return _BOOLEANS.get(text, text)


def _for_node(sections: list[tuple[str, dict[str, Any]]], node: str) -> list[dict[str, Any]]:
    patterns = list(dict.fromkeys(pattern for pattern, _ in sections))
    if not node.startswith("/"):
        names = [each for each in patterns if each.endswith(f"/{node}") and "*" not in each]
        if len(names) > 1:
            raise ValueError(f"it has several nodes called {node}; name one of {', '.join(names)}")
        # For want of a name, a pattern will do as one: its wildcards match themselves.
        node = next(iter(names or [each for each in patterns if each.endswith(f"/{node}")]), f"/{node}")
    found = [entries for pattern, entries in sections if _matches(pattern, node)]
    if not found:
        raise ValueError(f"it has no parameters for {node}; its nodes are: {', '.join(patterns) or 'none'}")
    return found


def _matches(pattern: str, node: str) -> bool:
    """In `pattern`, * stands for one segment of a name and ** for any number."""
    wildcards = {"*": "/[^/]+", "**": "(/[^/]+)*"}
    parts = re.sub(r"(/\*\*)+", "/**", pattern).split("/")[1:]
    return bool(re.fullmatch("".join(wildcards.get(part, "/" + re.escape(part)) for part in parts), node))

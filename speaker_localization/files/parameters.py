"""Reads and writes ROS 2 parameter files, without ROS."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from speaker_localization.core.config import Config, known_setting
from speaker_localization.core.errors import InputError, naming
from speaker_localization.core.schema import NUMBER, flatten
from speaker_localization.core.settings import Microphone
from speaker_localization.files.atomic import replacing

PRESETS = Path(__file__).parent.parent / "presets"
MAX_BYTES = 1_000_000
MAX_DEPTH = 24
LONGEST_KEY = 400  # with its node and all its prefixes
_MARKER = "ros__parameters"
_OUR_NODES = tuple(
    f"{name}_node"
    for name in ("audio_capture", "tdoa", "classifier", "tracker", "pipeline", "voice", "fusion")
)
_BOOLEANS = {
    spelling: value
    for words, value in (("true yes on y", True), ("false no off n", False))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def find_config(name_or_path: str | Path) -> Path:
    for path in (Path(name_or_path).expanduser(), PRESETS / f"{name_or_path}.yaml"):
        if path.is_file():
            return path
    presets = ", ".join(preset_names())
    raise InputError(f"{name_or_path}: is neither a file nor a preset. The presets are: {presets}")


def load_config(name_or_path: str | Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """Reads a parameter file or a preset. `overrides` are dotted keys that replace the file's."""
    values = read_parameters(name_or_path)
    with naming(name_or_path):
        return Config.from_parameters({**values, **(overrides or {})})


def read_parameters(name_or_path: str | Path) -> dict[str, Any]:
    """The file's keys, flat and dotted as a node receives them."""
    return _read(find_config(name_or_path), lambda text: _merge_nodes(_by_node(text)))


def read_keys(path: Path) -> dict[str, Any]:
    """Any YAML mapping as dotted keys, with nested lists made flat."""
    return _read(path, lambda text: {".".join(keys): value for keys, value, _ in _leaves(text)})


def _read(path: Path, parse: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError("is larger than the limit of 1 MB")
        text = path.read_text("utf-8-sig")
        return parse(text)
    except yaml.MarkedYAMLError as error:
        index = error.problem_mark.line if error.problem_mark else 0
        cause = _syntax_error(text.split("\n"), index) or error.problem
        raise InputError(f"{path}: line {index + 1}: is not valid YAML: {cause}") from None
    except (UnicodeError, yaml.YAMLError):
        raise InputError(f"{path}: is not plain text; save it as UTF-8") from None
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {error}") from None


def _syntax_error(lines: list[str], index: int) -> str | None:
    """Causes that an editor does not show, and that the parser describes badly."""
    near = "".join(lines[max(0, index - 1) : index + 1])
    for mark, cause in (("\t", "a tab"), ("\xa0", "a no-break space"), ("```", "a code fence")):
        if mark in near:
            return f"{cause} stands here; indent and separate with plain spaces"
    return None


def write_parameters(path: Path, values: Mapping[str, Any], comment: str = "") -> None:
    """Writes dotted keys as a nested parameter file for every node."""
    tree: dict[str, Any] = {}
    for key, value in values.items():
        *parents, name = key.split(".")
        if value not in ((), []):  # ROS cannot tell an empty list's type
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[name] = _quoted(value)
    text = yaml.dump(
        {"/**": {_MARKER: tree}},
        Dumper=_Dumper,
        default_flow_style=None,
        sort_keys=False,
        allow_unicode=True,
    )
    with replacing(path) as scratch:
        scratch.write_text("".join(f"# {line}\n" for line in comment.splitlines()) + text, "utf-8")


class _Text(str):
    """Always written in quotes, since ROS takes a bare `1e3` for a number and `y` for true."""


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(
    _Text, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), '"')
)


def _quoted(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_quoted(item) for item in value]
    return _Text(value) if isinstance(value, str) else value


def write_with_microphones(
    path: Path, source: str | Path, microphones: Iterable[Microphone], comment: str
) -> None:
    """Copies our settings from the file or preset `source`, but with other microphones."""
    values = {
        key: value
        for key, value in read_parameters(source).items()
        if known_setting(key) and not key.startswith("array.microphones.")
    }
    values |= flatten({f"array.microphones.{m.name}": m for m in microphones})
    write_parameters(path, values, comment)


def _by_node(text: str) -> dict[str, dict[str, Any]]:
    nodes: dict[str, dict[str, Any]] = {}
    for keys, value, line in _leaves(text):
        if _MARKER not in keys:
            raise InputError(
                f"line {line}: {'.'.join(keys) or repr(value):.80} must stand under a node's name "
                f"and `{_MARKER}:`, as in `/**:` and then `  {_MARKER}:`"
            )
        split = keys.index(_MARKER)
        node, key = nodes.setdefault("/".join(keys[:split]), {}), ".".join(keys[split + 1 :])
        if node.setdefault(key, value) != value and value == value:
            raise InputError(f"line {line}: {key} is given twice, with different values")
    return nodes


def _merge_nodes(nodes: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """A named node's values replace the wildcard's; named nodes must agree with each other."""
    shared: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for node, values in nodes.items():
        merged = shared if node.endswith("*") else own
        if merged is shared or node.endswith(_OUR_NODES) or any(map(known_setting, values)):
            for key, value in values.items():
                if merged.setdefault(key, value) != value and known_setting(key):
                    raise InputError(f"{key} has one value under {node} and another elsewhere")
    return shared | own


def _leaves(text: str) -> Iterator[tuple[list[str], Any, int]]:
    """Keys, value and line of each setting. Walking the events bounds both depth and size."""
    keys: list[str | None] = []  # None while a mapping waits for its next key
    items: list[Any] = []
    list_depth = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.AliasEvent):
            raise InputError(f"line {line}: ROS does not accept YAML aliases; repeat the value")
        if len(keys) + list_depth > MAX_DEPTH:
            raise InputError(f"line {line}: is nested more than {MAX_DEPTH} levels deep")
        value = None
        if list_depth or isinstance(event, yaml.SequenceStartEvent):
            list_depth += isinstance(event, yaml.CollectionStartEvent)
            list_depth -= isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.ScalarEvent):
                items.append(_scalar(event))
            if list_depth:
                continue
            value, items = items, []
        elif isinstance(event, yaml.MappingStartEvent):
            keys.append(None)
            continue
        elif isinstance(event, yaml.MappingEndEvent):
            keys.pop()
        elif isinstance(event, yaml.ScalarEvent):
            if keys and keys[-1] is None:
                keys[-1] = event.value
                if len("".join(filter(None, keys))) > LONGEST_KEY:
                    raise InputError(f"line {line}: a key is longer than {LONGEST_KEY} characters")
                continue
            value = _scalar(event)
            if value is None and re.fullmatch(r"\d+|\w+:\S+", str(keys and keys[-1])):
                # In braces, `x: 0,032` and `z:0.01` are valid YAML, but not what was meant.
                raise InputError(
                    f"line {line}: {keys[-1]} has no value; write a decimal point, "
                    "and a space after each colon"
                )
        if value is not None:
            yield [str(key) for key in keys], value, line
        if keys:
            keys[-1] = None


def _scalar(event: yaml.ScalarEvent) -> Any:
    """Types a value as ROS does. YAML 1.1, and so PyYAML, would take `1e-2` for text."""
    text = event.value
    if event.style or event.tag:
        return text
    if text in ("", "~", "null"):
        return None
    if re.fullmatch(r"[-+]?\d{1,18}", text):
        return int(text)
    if NUMBER.fullmatch(text):
        return float(text)
    return _BOOLEANS.get(text, text)

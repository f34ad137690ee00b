"""Makes docs/cli.md from the commands' help. An epilog is left to `--help`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from typer.main import get_command

from clawvm.cli import app
from clawvm_workers.cli import app as worker
from scripts.references.markdown import bullet, listed, one_line

_SHARED_BY = 3
Option = tuple[str, str]


def blocks() -> Iterator[str]:
    root = get_command(app)
    commands = dict(_leaves(root, "clawvm")) | {"clawvm-worker": get_command(worker)}
    takers: dict[Option, list[str]] = defaultdict(list)
    for name, command in commands.items():
        for option in _options(command):
            takers[option].append(name)
    shared = {option: names for option, names in takers.items() if len(names) >= _SHARED_BY}

    yield "# Command line"
    yield "```sh\nclawvm sessions --user ann\nclawvm import --help\n```"
    yield from map(one_line, (root.epilog or "").split("\n\n"))
    yield "## Shared options"
    lines = [bullet(f"clawvm {name}", help) for name, help in _options(root)]
    lines += (bullet(*each) + _who(each, names, commands) for each, names in shared.items())
    yield "\n".join(lines)
    yield "## Commands"
    for name, command in commands.items():
        yield _heading(name, command)
        own = [option for option in _options(command) if option not in shared]
        yield "\n".join(
            bullet(option[0], option[1] if takers[option][0] == name else _as_for(takers[option]))
            for option in own
        )


def _as_for(names: list[str]) -> str:
    return f"As for `{names[0].removeprefix('clawvm ')}`."


def _leaves(group: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _leaves(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def _heading(name: str, command: Any) -> str:
    usage = " ".join([name, *(each.metavar for each in _parameters(command, "argument"))])
    more = " Its `--help` says more." if command.epilog else ""
    return f"**`{usage}`**: {one_line(command.help)}{more}"


def _parameters(command: Any, kind: str) -> list[Any]:
    return [each for each in command.params if each.param_type_name == kind and not each.hidden]


def _options(command: Any) -> Iterator[Option]:
    for each in _parameters(command, "option"):
        spelled = each.opts[0] if each.is_flag else f"{each.opts[0]} {each.metavar}"
        has_default = each.show_default and not each.is_flag and each.default is not None
        default = f" Default: {each.default}." if has_default else ""
        yield spelled, f"{each.help}{default}{' It is required.' if each.required else ''}"


def _who(option: Option, names: list[str], commands: Mapping[str, Any]) -> str:
    """Say which commands take a shared option, in whichever way is shorter."""
    others = [name for name in commands if name not in names]
    if not others:
        return ""
    if len(others) < len(names):
        without = (name for name in others if option[0] not in dict(_options(commands[name])))
        return f" All but {listed(name.removeprefix('clawvm ') for name in without)} take it."
    # A group's name stands for all its commands, if they all take the option.
    partly = {name.split()[1] for name in others if " " in name}
    paths = (name.split()[1:] for name in names)
    short = (" ".join(path) if path[0] in partly else path[0] for path in paths)
    return f" It means this in {listed(dict.fromkeys(short))}."

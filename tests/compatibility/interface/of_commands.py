"""Facts about a command line."""

import re

import typer


def of_app(name, app):
    return _of_command(f"command {name}", typer.main.get_command(app))


def _of_command(path, command):
    yield path, "exists"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        if getattr(each, "hidden", False):
            continue
        if each in arguments:
            names = [f"argument {arguments.index(each) + 1}"]
        else:
            names = [*each.opts, *each.secondary_opts]
        for name in names:
            yield path, f"takes {name}" + (" as a switch" if getattr(each, "is_flag", 0) else "")
        name = names[0]
        yield path, f"requires {name}" if each.required else f"{name} defaults to {each.default!r}"
        if each.multiple or each.nargs == -1:
            yield path, f"{name} may repeat"
        if variable := re.search(r"Default: (CLAWVM_\w+)", getattr(each, "help", None) or ""):
            yield path, f"{name} reads {variable[1]}"
    for name, inner in getattr(command, "commands", {}).items():
        yield from _of_command(f"{path} {name}", inner)

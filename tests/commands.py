"""The command line's commands, and the options that a message advises."""

import re

import click

from ksatgraph.cli import program


def all_commands(group=program, path=""):
    for name, command in group.commands.items():
        yield from all_commands(command, f"{name} ") if isinstance(command, click.Group) else [(path + name, command)]


def options_of(line):
    (command,) = (command for name, command in all_commands() if f"{line} ".startswith(f"{name} "))
    return {name: option for option in command.params for name in (*option.opts, *option.secondary_opts)}


def named_options(text):
    return set(re.findall(r"(?<![\w'-])(--[a-z][a-z-]*[a-z]|-[a-z])(?![\w'-])", text))

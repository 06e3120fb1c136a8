"""The command line: parse, call, print."""

import logging
import logging.handlers
import os
import sys
from collections.abc import Callable
from typing import NoReturn

import click

from ksatgraph._support.errors import InputError, LimitError
from ksatgraph.cli import algorithms, cavity, counting, experiments, formulas, ising

BAD_INPUT, PAST_LIMIT, INTERRUPTED, BROKEN_PIPE = 2, 3, 130, 141


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120, "show_default": True})
@click.version_option(package_name="ksatgraph")
def program() -> None:
    """Random k-SAT and Ising broadcasting: exact counts, Belief Propagation and their limits.

    Start with 'ksatgraph verify'. Each command's --help has an example.
    """


for module in (formulas, counting, algorithms, cavity, experiments, ising):
    for member in vars(module).values():
        if isinstance(member, click.Command) and member not in ising.sbm.commands.values():
            program.add_command(member)


def _fail(status: int, message: str) -> NoReturn:
    click.echo(f"ksatgraph: {' '.join(message.split())}", err=True)
    sys.exit(status)


def _show_messages() -> Callable[[], None]:
    """Send the library's messages to standard error. A drawn seed waits for the call returned, made on success."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("ksatgraph: %(message)s"))
    seeds = logging.handlers.MemoryHandler(100)
    for name, own in (("ksatgraph", handler), ("ksatgraph.seed", seeds)):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [own], False
        logger.setLevel(logging.INFO)

    def show_seeds() -> None:
        seeds.setTarget(handler)
        seeds.flush()

    return show_seeds


def main(arguments: list[str] | None = None) -> None:
    # The kernels bring their own threads, and nothing here gains from those of BLAS.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    show_seeds = _show_messages()
    try:
        with program.make_context("ksatgraph", sys.argv[1:] if arguments is None else list(arguments)) as context:
            program.invoke(context)
        sys.stdout.flush()
        show_seeds()
    except click.exceptions.Exit as done:
        sys.exit(done.exit_code)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(BAD_INPUT)
    except click.ClickException as error:
        _fail(BAD_INPUT, error.format_message())
    except InputError as error:
        _fail(BAD_INPUT, str(error))
    except LimitError as error:
        _fail(PAST_LIMIT, " ".join([str(error), *getattr(error, "__notes__", ())]))
    except MemoryError:
        _fail(PAST_LIMIT, "out of memory")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BROKEN_PIPE)
    except OSError as error:
        _fail(BAD_INPUT, str(error))
    except (KeyboardInterrupt, SystemError) as error:
        # Ctrl-C arrives wrapped in a SystemError if it strikes while a kernel is returning.
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if not isinstance(cause, KeyboardInterrupt):
            raise
        _fail(INTERRUPTED, "interrupted")

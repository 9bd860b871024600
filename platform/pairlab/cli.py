"""The `pairlab` command."""

import atexit
import gc
import os
import sys
from importlib import import_module

USAGE = """\
Pairlab compares a model with people at judging pairs of faces.

  pairlab demo                               rehearse the paper's study on drawn faces
  pairlab serve                              the site, its workers and its scheduler
  pairlab run STUDY.toml --out DIR           import, pair, score, collect and report
  pairlab pairs TABLE --out FILE             balanced pairs from a label table
  pairlab plan TABLE                         expected precision, power and cost
  pairlab report TABLE --answers FILE --out DIR      a report from files
  pairlab account | recruit | pay            marketplace credentials, launching and payments
  pairlab ethics | register STUDY.toml --out DIR     an ethics pack; a preregistration
  pairlab amend | erase                      change a launched study; erase a person
  pairlab benchmark FILE.toml --out DIR      test a classifier on existing labels, if the operator allows
  pairlab endpoint | trials                  servers that answer pairs; the trials, for a model run elsewhere
  pairlab wording LANGUAGE --out FILE        every word that participants read, to edit or translate
  pairlab grant USER RIGHT                   let a login start teams, make logins or name addresses
  pairlab doctor                             name whatever would break a launch
  pairlab backup FILE | restore FILE         copy everything, even while a study collects

`pairlab COMMAND --help` gives a command's options; `pairlab help` lists every command."""

# These start without the site: no settings, database or data folder.
FILE_COMMANDS = {"pairs", "plan", "report"}
ON_WINDOWS = (
    "On Windows itself, only `pairlab pairs`, `plan` and `report` run. For the site, install Pairlab inside WSL: "
    "https://learn.microsoft.com/windows/wsl/install"
)


def main() -> None:
    if sys.platform == "win32":
        # Pipes and files there get a legacy code page, in which a minus sign and most names would become “?”.
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    atexit.register(gc.freeze)  # Otherwise Python spends half a second on garbage as it exits.
    command = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if command in {"-h", "--help"}:
        print(USAGE)
    elif command in FILE_COMMANDS:
        gc.disable()  # They are over in seconds, a fifth of which would go to collecting nothing.
        import_module(f"studies.management.commands.{command}").Command().run_from_argv(sys.argv)
    elif sys.platform == "win32":
        sys.exit(ON_WINDOWS)
    else:
        from django.core.management import execute_from_command_line
        from django.db import OperationalError

        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "pairlab.settings")
        try:
            execute_from_command_line(sys.argv)
        except OperationalError as error:
            sys.exit(f"The database is not usable: {error}\n`pairlab doctor` says what to fix.")

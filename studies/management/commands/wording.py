from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import CommandParser

from studies.errors import Refusal
from studies.languages import catalogues
from studies.management.base import PairlabCommand


class Command(PairlabCommand):
    help = "Write every word that participants read to a file, to reword or translate."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("language", metavar="LANGUAGE", help="such as en, de or pt-BR")
        parser.add_argument("--out", type=Path, required=True, metavar="FILE.po")

    def handle(self, *args: Any, **options: Any) -> None:
        language, out = options["language"], options["out"]
        try:
            catalogues.validate_language(language)
            out.parent.mkdir(parents=True, exist_ok=True)
            with out.open("x", encoding="utf-8") as file:
                file.write(catalogues.wording_file(catalogues.shipped(language)))
        except ValidationError as error:
            raise Refusal(error.message) from None
        except FileExistsError:
            raise Refusal(f"{out} exists already, and may hold your edits. Choose another name.") from None
        self.stdout.write(f'Wrote {out}. Edit it, and name it under [task] as wording, beside language = "{language}".')

"""Find every string marked for translation. `python -m tests.languages.sweep` brings the catalogues into line."""

import ast
import re
from pathlib import Path

from django.utils.translation import templatize

from studies.languages import catalogues

ROOT = Path(__file__).resolve().parents[2]
MARKERS = {"_", "gettext", "gettext_lazy", "gettext_noop"}
TEMPLATE_CALL = re.compile(r"""gettext\(u?('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\)""")
HEADER = "# Translated by a language model. No speaker has checked it.\n"


def marked_strings():
    found = []
    for template in sorted((ROOT / "templates" / "task").rglob("*.html")):
        found += map(ast.literal_eval, TEMPLATE_CALL.findall(templatize(template.read_text(encoding="utf-8"))))
    for source in sorted((ROOT / "studies").rglob("*.py")):
        if "gettext" in (code := source.read_text(encoding="utf-8")):
            calls = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)]
            marked = [call.args[0] for call in calls if ast.unparse(call.func).split(".")[-1] in MARKERS]
            found += [
                text.value for text in sorted(marked, key=lambda node: node.lineno) if isinstance(text, ast.Constant)
            ]
    return list(dict.fromkeys(found))


def rewrite(language, messages):
    catalogues.catalogue_path(language).write_text(
        HEADER + catalogues.po_text({english: messages.get(english, "") for english in marked_strings()}),
        encoding="utf-8",
    )


if __name__ == "__main__":
    for language in catalogues.TRANSLATED:
        rewrite(language, catalogues.shipped(language))

"""Typeset tables as LaTeX. They need the booktabs and longtable packages."""

from studies.reports.typeset import Typeset

# A bracket or a star that opens a row would be read as an option of the line break before it.
ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | dict.fromkeys(map(chr, [*range(32), 127]), " ")
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "–": "--",
        "’": "'",
    }
)


def _row(cells: list[str] | tuple[str, ...]) -> str:
    return " & ".join(cell.translate(ESCAPES) for cell in cells) + r" \\"


def latex_table(name: str, table: Typeset, stamp: str) -> str:
    caption = f"{stamp}. {table.caption}" if stamp else table.caption
    header = [r"\toprule", _row(table.header), r"\midrule"]
    body = []
    for heading, rows in table.sections:
        if heading:
            text = heading.translate(ESCAPES)
            body.append(rf"\addlinespace\multicolumn{{{len(table.header)}}}{{l}}{{\itshape {text}}} \\*")
        body += map(_row, rows)
    lines = [
        r"% \usepackage{booktabs,longtable}",
        r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{longtable}}{{{'l' * len(table.labels)}{'r' * len(table.figures)}}}",
        rf"\caption{{{caption.translate(ESCAPES)}}}\label{{tab:{name}}} \\",
        *header,
        r"\endfirsthead",
        *header,
        r"\endhead",
        *body,
        r"\bottomrule",
        r"\end{longtable}",
        r"\endgroup",
    ]
    return "\n".join(lines) + "\n"

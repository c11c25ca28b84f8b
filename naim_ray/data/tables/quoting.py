"""Delimited text whose quotes do not follow RFC 4180, rewritten so that they do."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from naim_ray.errors import InputError

_INSIDE = r'(?:[^"]|"")*'
_SPANS_CELLS = r'(?:^|[\t\n]) *"(?:[^"]|"")*[\t\n]'
_WITH_A_QUOTE = re.compile(r'(?<![^\t\n])[^\t\n"]*"[^\t\n]*')


def _field(separator: str, lenient: bool) -> str:
    """Return the pattern of one field. A `lenient` one may go on after its closing quote, within one line."""
    plain = rf"[^{separator}\n]"
    patterns = [rf'"{_INSIDE}" *', rf'[^" {separator}\n]{plain}*']
    if lenient:
        patterns.append(rf'"(?:[^"\n]|"")*"[^"{separator}\n]{plain}*')
    return f" *(?:{'|'.join(patterns)})?"


def _matches(text: str, pattern: str) -> bool:
    """Arrow's engine takes linear time, and needs no stack, for a pattern that spans a whole file."""
    return bool(pc.match_substring_regex(pa.array([text], pa.large_string()), pattern)[0].as_py())


def _is_well_formed(text: str, separator: str, lenient: bool = False) -> bool:
    field = _field(separator, lenient)
    return _matches(text, rf"^{field}(?:[{separator}\n]{field})*$")


def _has_a_row_on_each_line(text: str) -> bool:
    """Whether all lines from the header on have the same number of tabs."""
    counts = [line.count("\t") for line in text.split("\n") if line.strip()]
    return len(set(counts[next((at for at, count in enumerate(counts) if count), 0) :])) == 1


def _row_of_first_stray_quote(text: str, separator: str) -> int:
    row, position, field = 1, 0, re.compile(rf"{_field(separator, lenient=True)}([{separator}\n])")
    while found := field.match(text, position):
        row, position = row + (found[1] == "\n"), found.end()
    return row


def with_standard_quotes(text: str, separator: str, label: str, notices: list[str]) -> str:
    """Return the text so that no quote swallows the rows after it, or refuse it, naming the row."""
    if '"' not in text:
        return text
    mark = rf"\x{ord(separator):02x}"
    is_standard = _is_well_formed(text, mark)
    if not is_standard and '\\"' in text:  # Spark and MySQL write a quote inside a field as \"
        unescaped = re.sub(r'\\([\\"])', lambda found: '""' if found[1] == '"' else "\\", text)
        if _is_well_formed(unescaped, mark):
            return unescaped
    is_readable = is_standard or _is_well_formed(text, mark, lenient=True)
    # Many programs write TSV with no quoting, where two stray quotes can look like a pair.
    is_doubtful = separator == "\t" and "\t" in text and (not is_readable or _matches(text, _SPANS_CELLS))
    if is_doubtful and _has_a_row_on_each_line(text):
        notices.append(
            f"{label} has a whole row on each line and stray quotes, so its quotes are read as text."
        )
        return _WITH_A_QUOTE.sub(lambda found: '"{}"'.format(found[0].replace('"', '""')), text)
    if is_readable:
        return text
    raise InputError(
        f"{label} is not valid CSV: a quote in row {_row_of_first_stray_quote(text, mark)} is never closed. "
        'Put quotes around that whole value, and write a quote inside it twice ("").'
    )

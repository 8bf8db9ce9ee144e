"""SAS, SPSS and Stata files, in which only its display format tells a date or a duration from a number."""

import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import limits
from yatsurv_core.cohorts.messages import ReadOptionError
from yatsurv_core.cohorts.names import normalize_text

from .encoding import decode_text, detect_encoding
from .table import Table, make_table

# Display format -> its epoch (None for a duration) and its unit. The first pattern that matches applies.
_SAS = {
    r"DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS)8601(D[TNZX]|LX)"
    r"|NLDATM\w*|...DFDT": ("1960", "s"),
    r"TIME(AMPM)?|TOD|HHMM|HOUR|MMSS|(B|E|IS)8601(T[MZX]|LZ)|NLTIM\w*": (None, "s"),
    r"(H|HEB)?DATE|DAY|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYMON|MON(YY|TH|NAME)|(WORD|WEEK)DAT[EX]"
    r"|(YY)?WEEK(DAY|[UVW])|DOWNAME|JUL(IAN|DAY)|PDJUL[GI]|QTRR?|YEAR|(B|E|IS)8601DA|NLDATE\w*|MINGUO|NENGO"
    r"|...DF(D[DEN]|DWN|M[NY]|W[DK]X)": ("1960", "D"),
}
_SPSS = {r"[AEJS]?DATE|DATETIME|YMDHMS|(Q|MO|WK)YR": ("1582-10-14", "s"), r"[DM]?TIME": (None, "s")}
_STATA = {r"%-?TC[HMS:._AP]+": (None, "ms"), r"%-?TC.*": ("1960", "ms"), r"%-?T?D.*": ("1960", "D")}
_STATA |= {rf"%-?T{unit}.*": ("1960", unit) for unit in "WMQH"}
_FORMATS = {"sas7bdat": _SAS, "xport": _SAS, "sav": _SPSS, "dta": _STATA}
_MILLISECONDS = {"ms": 1, "s": 1000, "D": 86_400_000}
_MONTHS = {"M": 1, "Q": 3, "H": 6}
_RAW_ENCODING = "ISO-8859-1"
# pyreadstat appends this to a repeated name, which only a transport file can have.
_DUPLICATE_SUFFIX = re.compile(r"_duplicated\d+$")


def read_statistical(name: str, content: bytes, kind: str, encoding: str | None) -> Table:
    """Read a file with pyreadstat's ``read_<kind>``. A given ``encoding`` overrides the one that it declares."""
    # A transport file declares no encoding, and ReadStat knows fewer encodings than Python. Latin-1 keeps every byte.
    is_undecoded = bool(encoding) or kind == "xport"
    frame, metadata = _parse_file(content, kind, _RAW_ENCODING if is_undecoded else None)
    _convert_temporal_columns(frame, metadata, _FORMATS[kind])
    labels = {column: label for column, label in metadata.column_names_to_labels.items() if label}
    value_labels = metadata.variable_value_labels
    decoded: dict[str, str] = {}
    notes: tuple[str, ...] = ()
    if is_undecoded:
        text_columns = frame.select_dtypes(object).columns
        texts = [*frame.columns, *labels.values()]
        texts += [cell for column in text_columns for cell in frame[column].unique()]
        texts += [text for meanings in value_labels.values() for text in (*meanings, *meanings.values())]
        decoded, notes = _decode_texts(texts, encoding)
        for column in text_columns:
            frame[column] = frame[column].map(lambda cell: decoded.get(cell, cell))

    def decode_value(value: Any) -> Any:
        return decoded.get(value, value)

    names = {column: normalize_text(decode_value(column)) for column in frame.columns}
    if kind == "xport":
        names = {column: _DUPLICATE_SUFFIX.sub("", decoded_name) for column, decoded_name in names.items()}
    frame.columns = pd.Index(names.values())
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    labels = {names[column]: normalize_text(decode_value(label)) for column, label in labels.items()}
    value_labels = {
        names[column]: {decode_value(code): decode_value(label) for code, label in meanings.items()}
        for column, meanings in value_labels.items()
    }
    return make_table(name, frame, labels=labels, value_labels=value_labels, notes=notes)


def _parse_file(content: bytes, kind: str, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    """Return the cells and pyreadstat's metadata, having checked the size limits."""
    import pyreadstat

    read = getattr(pyreadstat, f"read_{kind}")
    try:
        _, metadata = read(io.BytesIO(content), metadataonly=True, encoding=encoding)
        limits.check_shape(metadata.number_rows or 0, metadata.number_columns)
        row_bytes = sum(width or 8 for width in metadata.variable_storage_width.values())
        limits.check_bytes((metadata.number_rows or 0) * row_bytes, unpacked=True)
        max_rows = limits.compute_max_rows(metadata.number_columns)
        return read(
            io.BytesIO(content), encoding=encoding, disable_datetime_conversion=True, row_limit=max_rows + 1
        )
    except UnicodeDecodeError:
        raise ReadOptionError("The file's text is not in UTF-8. Name its encoding.", "encoding") from None
    except pyreadstat.ReadstatError as error:
        if encoding:
            raise
        # ReadStat raises the same exception for both causes.
        raise ReadOptionError(
            "The file's text is not in the encoding that it declares, or the file is damaged. Name its encoding, "
            f"or save it again. The reader said: {error}",
            "encoding",
        ) from None


def _decode_texts(values: list[object], encoding: str | None) -> tuple[dict[str, str], tuple[str, ...]]:
    """Map each string that was read in ``_RAW_ENCODING`` to its text in ``encoding``. Also return the warnings."""
    raw = {value: value.encode(_RAW_ENCODING) for value in values if isinstance(value, str)}
    notes: tuple[str, ...] = ()
    if not encoding:
        encoding, notes = detect_encoding(b" ".join(raw.values()))
    return {value: decode_text(content, encoding) for value, content in raw.items()}, notes


def _convert_temporal_columns(
    frame: pd.DataFrame, metadata: Any, formats: Mapping[str, tuple[str | None, str]]
) -> None:
    """Convert, in place, each numeric column whose display format is in ``formats`` to dates or durations."""
    for name, display_format in metadata.original_variable_types.items():
        if metadata.readstat_variable_types[name] == "string":
            continue
        for pattern, (epoch, unit) in formats.items():
            if re.fullmatch(rf"(?i)({pattern})[\d.]*", display_format or ""):
                frame[name] = _convert_counts(frame[name].to_numpy(dtype=float, na_value=np.nan), epoch, unit)
                break


def _convert_counts(counts: np.ndarray, epoch: str | None, unit: str) -> np.ndarray:
    """Convert ``counts`` of ``unit`` to dates after ``epoch``, or to durations if that is None."""
    # Clipping avoids an int64 overflow. A clipped date is still out of range, which ``make_table`` reports.
    max_count = 1e17 / _MILLISECONDS[unit] if unit in _MILLISECONDS else 1e8
    counts = np.clip(counts, -max_count, max_count)
    if unit in _MILLISECONDS:
        durations = np.round(counts * _MILLISECONDS[unit]).astype("m8[ms]")
        return durations if epoch is None else np.datetime64(epoch) + durations
    first_month = np.datetime64(epoch, "M")
    if unit in _MONTHS:
        return (first_month + (counts * _MONTHS[unit]).astype("m8[M]")).astype("M8[ms]")
    # Stata's year has exactly 52 weeks.
    years = counts // 52
    weeks = counts % 52
    return (first_month + (years * 12).astype("m8[M]") + (weeks * 7).astype("m8[D]")).astype("M8[ms]")

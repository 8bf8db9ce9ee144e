"""What a column's name suggests about its role."""

import re

from yatsurv_core.cohorts.names import UNIT_SPELLINGS, split_words

_PERSON = r"(patient|pat|pt|pid|subject|subj|usubj|participant|person|record|case|sample)"
_SERIAL = r"(id|uuid|identifier|barcode|no|nr|num|number|code)"
_PREFIXED_ID = r".*(patient|subject|case|submitter)(u*id|barcode)"
_PATIENT_ID = re.compile(rf"[pe]?id|mrn|seqn|patient|subject|participant|{_PERSON}{_SERIAL}|{_PREFIXED_ID}")
_ROW_NUMBER = re.compile(r"x|n|no|nr|obs|index|row(name|num|number)?s?|unnamed\d+|studyid")

_ENTRY = r"\b(start|begin|ent(ry|er)|enrol|rand|regist|recruit|inclu|baseline|index|diag|dx|surg|operat|admi)"
_EXIT = r"\b(end|stop|exit|last|death|dod|event|censor|follow|fu|contact|recur|relap|progr)"

_TIME = r"(\w|fu|surv)?times?|t|tte|aval|duration|lenfol|fu|follow(up)?|survival|(day|month|year|yr)s|weeks?"
_FLAG = r"status|stat|fstat|event|cnsr|cens(or(ed|ing)?)?|outcome|delta|fail(ed|ure)?|censdead|e|observed"
_DEATH = r"os|overall|deaths?|dead|died|deceased|dod|vital|alive|mortality"
_ENDPOINT = r"(pf|df|rf|ds|ef|cs|dmf)[si]|recur\w*|relaps\w*|progress\w*|disease|free|specific"
_STATUS = f"{_FLAG}|{_DEATH}|{_ENDPOINT}|survival"
_FILLER = r"ind(icator)?|flag|to|of|in|at|is|up|last|contact|seen|surv|length|obs|recode|study|cutoff|used"


def is_patient_id_name(name: str) -> bool:
    """Match a name such as ``id``, ``USUBJID`` or ``Patient No``, but not ``site_id``."""
    return _PATIENT_ID.fullmatch("".join(split_words(name))) is not None


def is_serial_name(name: str) -> bool:
    """Match a name such as ``site_id``, ``row`` or ``Unnamed: 0``."""
    words = split_words(name)
    return (
        bool(_ROW_NUMBER.fullmatch("".join(words)))
        or words[-1:] in (["id"], ["uuid"])
        or is_patient_id_name(name)
    )


def is_identifier_name(name: str) -> bool:
    """Match a name for a number that labels a person or a record, such as ``ssn`` or ``RNDID``."""
    return _has_pattern(name, r"\b(ssn|nhs|phone|telephone|mobile|zip|key|no|nr|number|code)\b|id$")


def is_censoring_name(name: str) -> bool:
    """Match a name under which 1 or "yes" may mean that there was no event."""
    survival = r"^(?!.*(event|death|dead)).*\bsurviv"
    return _has_pattern(name, rf"cnsr|censor|cens\b|alive|living|{survival}|\bfree\b|\bno event")


def is_birth_date_name(name: str) -> bool:
    """Match a name such as ``date_of_birth`` or ``DOB``."""
    return _has_pattern(name, r"\b(birth|dob)\b")


def is_entry_date_name(name: str) -> bool:
    """Match a name for a date at or before time 0: an entry, a diagnosis or a birth."""
    return _has_pattern(name, rf"{_ENTRY}|birth|\bdob\b") and not is_exit_date_name(name)


def is_exit_date_name(name: str) -> bool:
    """Match a name for a date during follow-up or at its end, such as ``last_contact``."""
    return _has_pattern(name, _EXIT)


def is_entry_time_name(name: str) -> bool:
    """Match a name for the time of delayed entry, such as ``entry`` or ``tstart``."""
    return _has_pattern(name, rf"^((({_TIME}) )?(t?start|entry|enter)( ({_TIME}))?|t 0|time [01])$")


def is_sampling_weight_name(name: str) -> bool:
    """Match a name such as ``sample_weight`` or ``iptw``."""
    kind = "sampl(e|ing)|survey|svy|case|design|prob(ability)?|ip[tc]?w?|p|ps"
    return _has_pattern(name, rf"\b(({kind}) ?(weight|wg?t)s?|s?ip[tc]?w|wt(mec|int))\b")


def is_bare_weight_name(name: str) -> bool:
    """Match a name such as ``weight`` or ``wt``, which may be a sampling weight or a body weight."""
    return _has_pattern(name, "^(weight|wt|wgt|w)s?$")


def is_count_name(name: str) -> bool:
    """Match a name for the number of patients in a row, such as ``count``, ``_FREQ_`` or ``n_patients``."""
    people = "patients|subjects|people|persons|cases"
    return _has_pattern(name, rf"^(counts?|freq(uency)?|((n|no|num|number)( of)? )?({people}))$")


def is_follow_up_name(name: str) -> bool:
    """Match a name that implies a time after time 0, such as ``response_at_followup`` or ``PFS``."""
    later_time = r"follow ?up|last (visit|contact|seen|known)|at (last|death|discharge|relapse|recurrence)"
    return _has_pattern(name, rf"\b({later_time}|(pf|df|rf|ef|dmf)s|event)\b")


def is_outcome_name(name: str) -> bool:
    """Match a name that mentions an outcome, such as ``cause_of_death`` or ``relapsed``."""
    return _has_pattern(name, r"\b(death|cause|died|vital|alive|recur|relaps|progress|censor)|dead\b")


def is_time_name(name: str) -> bool:
    """Match a name for a follow-up time, such as ``os_months``, but not ``pack-years``."""
    return _has_only_outcome_words(name) and _has_pattern(name, rf"\b({_TIME})\b")


def is_status_name(name: str) -> bool:
    """Match a name for an event indicator, such as ``vital status``, but not ``smoking status``."""
    return _has_only_outcome_words(name) and _has_pattern(name, rf"\b({_STATUS})\b")


def parse_endpoint(name: str) -> str:
    """Return a key that ``PFI`` and ``PFI.time`` have in common: ``os`` for death, and empty for no endpoint."""
    words = _split_field_words(name)
    if stems := [word[:5] for word in words if re.fullmatch(_ENDPOINT, word)]:
        return " ".join(stems)
    return "os" if any(re.fullmatch(_DEATH, word) for word in words) else ""


def _split_field_words(name: str) -> list[str]:
    """Split ``name`` into words, without the table name that the GDC puts before it."""
    return split_words(re.sub(r"^(cases|demographic|diagnoses|follow_ups)\.", "", name))


def _has_pattern(name: str, pattern: str) -> bool:
    """Search for ``pattern`` in the lower-case words of ``name``, joined by spaces."""
    return re.search(pattern, " ".join(_split_field_words(name))) is not None


def _has_only_outcome_words(name: str) -> bool:
    pattern = f"{_TIME}|{_STATUS}|{_FILLER}"
    return all(word in UNIT_SPELLINGS or re.fullmatch(pattern, word) for word in _split_field_words(name))

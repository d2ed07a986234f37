"""Taking credentials out of text that other programs wrote."""

from __future__ import annotations

import re

WITHHELD = "WITHHELD"
PASSWORD = r"passw(?:or)?d|passphrase|_(?:pass|pwd)\b|(?:api|access|private|license|secret)[-_]?key|key-data|\bauth\b"
SECRET_NAME = rf"{PASSWORD}|secret|token|credential|authorization"
REST_OF_NAME = r"[\w-]{0,30}\\?[\"']? *"
VALUE = r"(?:\"[^\"\n]*\"|'[^'\n]*'|[^\s\"']+)"
# Each matches only the credential, after its group `kept`. They are compiled on first use, as most runs need none.
CREDENTIALS = (
    r"(?s)(?P<kept>)-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,30}PRIVATE KEY-----|\Z)",
    r"(?P<kept>://)(?:[^\s/]{1,500}|[^\s/:]{1,100}:\S{1,500})(?=@(?!sha256:))",
    r"(?P<kept>\b(?:[Bb]earer|Basic|(?i:authorization[\"']? *[:=] *[\"']?\w{1,20})) +)(?![a-z]+\b)[\w.~+/=-]{8,}",
    r"(?P<kept>)\beyJ[\w-]{8,}\.[\w.-]{8,}",
    # A name, such as sk-learn-job, has no such long run of letters and digits.
    r"(?P<kept>)\b(?:AKIA|ASIA|gh[opsu]_|github_pat_|glpat-|hf_|nvapi-|sk-|xox[abp]-)[\w-]{0,99}?[^\W_]{16}[\w-]*",
    rf"(?P<kept>(?i:{PASSWORD}){REST_OF_NAME}: *\\?){VALUE}",
    # After a colon, more words that follow a plain one are a sentence: "failed to fetch token: unexpected status".
    rf"(?P<kept>(?i:{SECRET_NAME}){REST_OF_NAME}(?:=>?|:(?! *[a-z]+:? \S)) *\\?){VALUE}",
    rf"(?P<kept>--[\w-]{{0,30}}(?i:{SECRET_NAME}) +)[^\s-]\S*",
)


def without_credentials(text: str) -> str:
    """Those that show by their form, or by the name before them."""
    for pattern in CREDENTIALS:
        text = re.sub(pattern, rf"\g<kept>{WITHHELD}", text)
    return text


def may_be_credential(name: str, value: str) -> bool:
    """Of a variable. A short value would also match ordinary words."""
    looks_random = re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{16,}", value)
    return len(value) >= 8 and bool(looks_random or re.search(rf"(?i){SECRET_NAME}|key|pass", name))

"""Makes strict HOCON of a file as people type it, and refuses slips that would change a value unseen."""

import re
from collections.abc import Collection

from topology.api.errors import BadSetting

_SUBSTITUTION = r"\$\{[^{}\n]*\}"
_TOKEN = re.compile(
    rf'''(?P<quoted>""".*?"""|"(?:\\.|[^"\\\n])*")
    |(?P<glued>(?<=\w)(?:\#|//)(?![ \t]))
    |(?P<comment>(?:\#|//)[^\n]*)
    |(?P<separator>[=:][ \t]*)(?P<value>
        (?:Endpoint=|jdbc:)?[\w+]+://(?:{_SUBSTITUTION}|(?!\#[ \t])[^\s",{{}}])+  # A URL.
        |[\w+/]{{20,}}=*(?![^\s,}}])  # A key in base64.
        |\$Default
    )
    |(?<![\w$./+*}}-])(?P<filter>  # Of MQTT or AMQP, with a wildcard.
        (?:{_SUBSTITUTION}|(?!//)[\w$./-])*(?:[/.][+*\#]|[+*][/.])(?:{_SUBSTITUTION}|[\w./+*\#-])*
    )
    |(?P<wrong_quote>(?<!\w)['\u2018\u201c\u201d\u201e])
    |(?P<semicolon>;(?=[ \t]*(?:[\n}}\#]|//|$)))''',
    re.VERBOSE | re.DOTALL,
)
_SLIPS = {
    "glued": "# and // begin a comment. Put the value in double quotes, or a space before the comment.",
    "wrong_quote": "text goes in straight double quotes.",
    "semicolon": "the ; would be part of the value. Remove it.",
}
_OVERRIDE = re.compile(
    r"(?<![\w.-])[\w.-]+(?P<rest>[ \t]*[=:][ \t]*\$\{\?(?P<name>[A-Z0-9_]+)\}(?=[ \t]*(?:[\r\n,}#]|//|$)))"
)


def strict(text: str, variables: Collection[str]) -> str:
    return _without_unset(_TOKEN.sub(_mended, text), variables)


def _mended(token: re.Match[str]) -> str:
    slip = _SLIPS.get(token.lastgroup or "")
    if "${?" in (token["quoted"] or ""):
        slip = '${?NAME} is not filled in within quotes. Close them around it, as in "a"${?NAME}"b".'
    if slip:
        line = token.string.count("\n", 0, token.start()) + 1
        raise BadSetting(f"line {line}: {slip}")
    if not (bare := token["value"] or token["filter"]):
        return token[0]
    pieces = filter(None, re.split(f"({_SUBSTITUTION})", bare))
    return (token["separator"] or "") + "".join(it if it.startswith("${") else f'"{it}"' for it in pieces)


def _without_unset(text: str, variables: Collection[str]) -> str:
    """Renames the key of `a.b = ${?UNSET}`, or the parser would lose an earlier a.b at a later a.c."""
    known = {*variables, *re.findall(r"\b([A-Z0-9_]+)[ \t]*[=:]", text)}
    return _OVERRIDE.sub(lambda it: it[0] if it["name"] in known else f"unset{it['rest']}", text)
